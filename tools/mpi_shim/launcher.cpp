// Inside an MPI's launcher, wherever that was started from: sees that the ranks on all hosts get the preload
// and the settings.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "mpi_shim/symbols.h"

namespace weft::mpi_shim {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD=";
constexpr const char* kListVariable = "OMPI_MCA_mca_base_env_list";

bool is_ours(std::string_view assignment) {
  return assignment.starts_with("FI_") || assignment.starts_with(kPreload);
}

// `variables` is a null-terminated array of NAME=value, which Open MPI owns.
void add_our_variables(char*** variables) {
  static auto* const append = next<int(char***, const char*)>("opal_argv_append_nosize");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (is_ours(*entry)) append(variables, *entry);
  }
}

bool is_launcher(std::string_view program) {
  constexpr std::array kLaunchers{"mpirun", "mpiexec", "orterun", "prterun", "oshrun"};
  return std::ranges::any_of(kLaunchers, [&](const char* name) { return program.starts_with(name); });
}

// `weft run` puts the shim and the library last.
std::string_view our_preloads() {
  const char* variable = std::getenv("LD_PRELOAD");
  const std::string_view list = variable != nullptr ? variable : "";
  const size_t shim = list.find("/libweft-mpi.so");
  return shim == std::string_view::npos ? "" : list.substr(list.find_last_of(": ", shim) + 1);
}

// The word that holds the value, if `words` begin with Open MPI's -x LD_PRELOAD=VALUE or Hydra's
// -genv LD_PRELOAD VALUE.
char** preload_option(char** words) {
  const std::string_view option = words[0];
  if (option != "-x" && option != "-genv" && option != "-env") return nullptr;
  if (words[1] == nullptr) return nullptr;
  if (std::string_view(words[1]).starts_with(kPreload)) return &words[1];
  const bool apart = option != "-x" && std::string_view(words[1]) == "LD_PRELOAD" && words[2] != nullptr;
  return apart ? &words[2] : nullptr;
}

// A preload of the user's would replace ours. It is joined by ours instead, unless it is a libfabric.
std::string joined_by_ours(std::string preloads) {
  if (preloads.find("libfabric.so") == std::string::npos) preloads.append(":").append(our_preloads());
  return preloads;
}

// Calls `use` with each piece of `text` between any of the separators.
template <class Use>
void for_each_piece(std::string_view text, const char* separators, Use use) {
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) use(std::string(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void adopt_assignment(const std::string& text) {
  const size_t equals = text.find('=');
  if (!is_ours(text) || equals == std::string::npos) return;
  const std::string value = text.substr(equals + 1);
  setenv(text.substr(0, equals).c_str(), (text.starts_with(kPreload) ? joined_by_ours(value) : value).c_str(),
         1);
}

void adopt_tune_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), &std::fclose);
  std::array<char, 4096> line{};
  while (file != nullptr && std::fgets(line.data(), line.size(), file.get()) != nullptr) {
    std::string previous;
    if (line[0] == '#') continue;
    for_each_piece(line.data(), " \t\r\n", [&](const std::string& word) {
      if (std::exchange(previous, word) == "-x") adopt_assignment(word);
    });
  }
}

// Open MPI 5 lets what PMIx collects from the launcher's environment override the values in a tune file or
// in mca_base_env_list. With those values in the environment too, the user's win.
void adopt_listed_values(std::span<char*> words) {
  if (const char* list = std::getenv(kListVariable)) for_each_piece(list, ";", adopt_assignment);
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view previous = words[i - 1];
    if (previous == "mca_base_env_list") for_each_piece(words[i], ";", adopt_assignment);
    if (previous == "--tune" || previous == "-tune") for_each_piece(words[i], ",", adopt_tune_file);
  }
}

// The C library gives a constructor the array that main() will get.
[[gnu::constructor]] void prepare_launcher(int count, char** words) {
  const std::string_view program = program_invocation_short_name;
  if (!is_launcher(program) || our_preloads().empty()) return;
  for (int i = 1; i < count; ++i) {
    char** value = preload_option(&words[i]);
    if (value == nullptr) continue;
    if (char* joined = strdup(joined_by_ours(*value).c_str())) *value = joined;
  }
  if (program == "prterun") adopt_listed_values({words, static_cast<size_t>(count)});
}

}  // namespace

// Open MPI 4 passes on only the variables that are named by -x, by a tune file or by mca_base_env_list, and
// refuses to start if the last is mixed with the others. So ours join whichever of its two lists is in use.
// They come first, which lets the user's replace them, and travel in the launch message, not on a command
// line.
WEFT_INTERPOSE int mca_base_var_process_env_list(char* list, char*** variables) {
  add_our_variables(variables);
  return next<int(char*, char***)>(__func__)(list, variables);
}

WEFT_INTERPOSE int mca_base_var_process_env_list_from_file(char*** variables) {
  if (std::getenv(kListVariable) == nullptr) add_our_variables(variables);
  return next<int(char***)>(__func__)(variables);
}

}  // namespace weft::mpi_shim
