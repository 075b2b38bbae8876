#include "client/library.h"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/failure.h"
#include "base/os/file.h"
#include "base/os/shared_library.h"
#include "base/text.h"
#include "client/discovery.h"
#include "client/library_loading.h"
#include "client/process/child.h"

namespace weft::tools {
namespace {

std::string resolve_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::canonical(path, error);
  if (error) fail(FI_ENOENT, "finding {}: {}", path, error.message());
  return resolved.generic_string();
}

const LoadedLibrary& library() {
  static const LoadedLibrary kLoaded = LoadedLibrary::chosen(own_library);
  return kLoaded;
}

// The newest version of a symbol: the library's own structs are then never longer than we expect.
template <class Function>
Function* find(const char* name) {
  void* symbol = library().find(name);
  if (symbol == nullptr)
    fail(FI_ENOSYS, "{} is no libfabric, or too old: it lacks {}", library().path(), name);
  return reinterpret_cast<Function*>(symbol);
}

}  // namespace

void choose_library(const std::string& path) {
  LoadedLibrary::choose(path.empty() ? path : resolve_path(path));
}

std::string own_library() {
  const std::string program = own_real_path();
  const std::string directory = program.substr(0, program.rfind('/') + 1);
  for (const char* relative : {WEFT_INSTALLED_LIBRARY_DIR, "../lib"}) {
    const std::string candidate = fmt::format("{}{}/{}", directory, relative, LoadedLibrary::kFileName);
    if (path_exists(candidate.c_str())) return resolve_path(candidate);
  }
  fail(FI_ENOENT, "no {} in {}{}; name one with --library", LoadedLibrary::kFileName, directory,
       WEFT_INSTALLED_LIBRARY_DIR);
}

std::string describe_library() {
  return ask_child([] {
    const uint32_t version = fi_version();
    return fmt::format("{} (API {}.{})", library().path(), FI_MAJOR(version), FI_MINOR(version));
  });
}

std::string list_providers(const std::string& provider, const std::string& address) {
  return ask_child([&] {
    const Discovery found =
        discover_all(hints_for_provider(provider).get(), address, {}, address.empty() ? 0 : FI_SOURCE);
    if (!found.entries) throw std::runtime_error("the library offers nothing" + found.explanation());
    std::vector<std::string> names;
    for (const fi_info* entry = found.entries.get(); entry != nullptr; entry = entry->next)
      names.emplace_back(entry->fabric_attr->prov_name);
    return join_distinct(names);
  });
}

}  // namespace weft::tools

#define WEFT_FORWARD(name, ...)                                           \
  static auto* const function = weft::tools::find<decltype(name)>(#name); \
  return function(__VA_ARGS__)

uint32_t fi_version() { WEFT_FORWARD(fi_version); }
const char* fi_strerror(int code) { WEFT_FORWARD(fi_strerror, code); }
char* fi_tostr(const void* data, fi_type type) { WEFT_FORWARD(fi_tostr, data, type); }
fi_info* fi_dupinfo(const fi_info* info) { WEFT_FORWARD(fi_dupinfo, info); }
void fi_freeinfo(fi_info* info) { WEFT_FORWARD(fi_freeinfo, info); }

char* fi_tostr_r(char* text, size_t room, const void* data, fi_type type) {
  WEFT_FORWARD(fi_tostr_r, text, room, data, type);
}

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
               fi_info** info) {
  WEFT_FORWARD(fi_getinfo, version, node, service, flags, hints, info);
}

int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  WEFT_FORWARD(fi_fabric, attr, fabric, context);
}

int fi_open(uint32_t version, const char* name, void* attr, size_t attr_size, uint64_t flags, fid** object,
            void* context) {
  WEFT_FORWARD(fi_open, version, name, attr, attr_size, flags, object, context);
}
