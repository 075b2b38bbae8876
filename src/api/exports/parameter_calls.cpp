// Environment variables as the API lists them: our settings, and those of plug-ins and the system's
// libfabric.

#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <cstring>

#include "api/boundary.h"
#include "api/catalogue/catalogue.h"
#include "api/exports/c_format.h"
#include "api/exports/export.h"
#include "api/parameter.h"
#include "base/config/settings.h"
#include "base/os/fork_delay.h"
#include "base/text.h"

namespace weft {
namespace {

ProcessMutex parameters_mutex;

// Never destroyed: plug-ins read parameters while they clean up.
std::vector<Parameter>& parameters() {
  static auto* const list = [] {
    std::vector<Parameter> own;
    for (const Setting& setting : setting_table()) {
      const std::string fallback = setting.show(Settings{});
      own.push_back(
          {setting.name, setting.type,
           fallback.empty() ? setting.help : fmt::format("{} (default: {})", setting.help, fallback)});
    }
    return new std::vector(std::move(own));
  }();
  return *list;
}

// The latest definition: a plug-in that shares a variable with us gets the type that it expects.
const Parameter* find_parameter(std::string_view variable) {
  const auto found = std::find_if(parameters().rbegin(), parameters().rend(),
                                  [&](const Parameter& parameter) { return parameter.variable == variable; });
  return found != parameters().rend() ? &*found : nullptr;
}

void adopt_parameters(const std::vector<Parameter>& others) {
  const std::lock_guard lock(parameters_mutex);
  for (const Parameter& parameter : others) {
    if (find_parameter(parameter.variable) == nullptr) parameters().push_back(parameter);
  }
}

std::string variable_name(const fi_provider* provider, std::string_view name) {
  const std::string_view owner = provider != nullptr ? view_of(provider->name) : "";
  return upper_case(owner.empty() || owner == "core" ? fmt::format("FI_{}", name)
                                                     : fmt::format("FI_{}_{}", owner, name));
}

std::optional<fi_param_type> type_of(std::string_view variable) {
  const std::lock_guard lock(parameters_mutex);
  const Parameter* parameter = find_parameter(variable);
  return parameter != nullptr ? std::optional(parameter->type) : std::nullopt;
}

template <typename T, typename Stored = T>
int store(std::string_view variable, std::string_view text, void* out) {
  text = trim(text);
  if (text.empty()) return -FI_ENODATA;
  const std::optional<T> value = Syntax<T>::parse(text);
  if (!value) {
    complain(fmt::format("{}={} is not {}", variable, text, Syntax<T>::kExpected));
    return -FI_EINVAL;
  }
  *static_cast<Stored*>(out) = *value;
  return 0;
}

const char* copy_string(const char* text) {
  if (text == nullptr) return nullptr;
  const char* copy = strdup(text);
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

// The array ends at an entry without a name.
void free_parameters(fi_param* list) {
  for (fi_param* entry = list; entry != nullptr && entry->name != nullptr; ++entry) {
    for (const char* text : {entry->name, entry->help_string, entry->value})
      std::free(const_cast<char*>(text));
  }
  std::free(list);
}

fi_param* list_parameters(int& count) {
  const std::lock_guard lock(parameters_mutex);
  std::unique_ptr<fi_param[], decltype(&free_parameters)> list(
      static_cast<fi_param*>(std::calloc(parameters().size() + 1, sizeof(fi_param))), free_parameters);
  if (list == nullptr) throw std::bad_alloc();
  size_t used = 0;
  for (const Parameter& parameter : parameters()) {
    if (find_parameter(parameter.variable) != &parameter) continue;
    fi_param& entry = list[used++];
    entry.name = copy_string(parameter.variable.c_str());
    entry.type = parameter.type;
    entry.help_string = copy_string(parameter.help.c_str());
    // The list gets printed, and a key may come from a file that only the library reads.
    const char* value = variable_text(entry.name);
    entry.value =
        copy_string(value != nullptr && parameter.variable == "FI_WEFT_AUTH_KEY" ? "(hidden)" : value);
  }
  count = static_cast<int>(used);
  return list.release();
}

}  // namespace
}  // namespace weft

using namespace weft;

WEFT_EXPORT int fi_param_define(const fi_provider* provider, const char* param_name, fi_param_type type,
                                const char* help_string_fmt, ...) {
  if (view_of(param_name).empty() || help_string_fmt == nullptr) {
    return kCoreLog.refuse(FI_EINVAL, FI_LOG_CORE, "fi_param_define needs a name and a help string");
  }
  va_list arguments;
  va_start(arguments, help_string_fmt);
  const CString help = c_format(help_string_fmt, arguments);
  va_end(arguments);
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (help == nullptr) throw std::bad_alloc();
    if (*help == '\0') fail(FI_EINVAL, "the help string of the parameter {} is empty", param_name);
    const std::lock_guard lock(parameters_mutex);
    parameters().push_back({variable_name(provider, param_name), type, help.get()});
    return 0;
  });
}

WEFT_EXPORT int fi_param_get(fi_provider* provider, const char* param_name, void* value) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (param_name == nullptr || value == nullptr) fail(FI_EINVAL, "fi_param_get was given a null argument");
    const std::string variable = variable_name(provider, param_name);
    const auto type = type_of(variable);
    if (!type) return -FI_ENOENT;
    const char* text = variable_text(variable.c_str());
    if (text == nullptr) return -FI_ENODATA;
    switch (*type) {
      case FI_PARAM_STRING: *static_cast<const char**>(value) = text; return 0;
      case FI_PARAM_INT: return store<int>(variable, text, value);
      case FI_PARAM_BOOL: return store<bool, int>(variable, text, value);
      case FI_PARAM_SIZE_T: return store<size_t>(variable, text, value);
    }
    fail(FI_EINVAL, "{} was defined with a type that does not exist", variable);
  });
}

WEFT_EXPORT int fi_getparams(fi_param** params, int* count) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (params == nullptr || count == nullptr) fail(FI_EINVAL, "fi_getparams was given a null argument");
    // Plug-ins define their parameters as they load.
    if (const StockLibrary* stock = load_providers()) adopt_parameters(stock->parameters());
    *params = list_parameters(*count);
    return 0;
  });
}

WEFT_EXPORT void fi_freeparams(fi_param* params) { free_parameters(params); }
