#include "base/os/shared_library.h"

#include <algorithm>

#include "base/failure.h"
#include "base/os/windows/win32.h"
#include "base/shortage.h"

namespace weft {
namespace {

// Not from the current directory or the PATH, where somebody else may have left a library.
HMODULE load_module(const char* name) {
  std::wstring path = windows::widen(name);
  std::ranges::replace(path, L'/', L'\\');
  const DWORD beside_itself = path.find(L'\\') != std::wstring::npos ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  return LoadLibraryExW(path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside_itself);
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name) : handle_(load_module(name)) {
  try {
    if (handle_ == nullptr) windows::fail_last_error(name);
  } catch (const Failure& failure) {
    if (is_shortage(failure)) throw;
    error_ = failure.what();
  }
}

// A DLL has one version of each symbol.
void* SharedLibrary::find_symbol(const char* name, const char* /*version*/) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

bool SharedLibrary::holds(const void* function) const {
  return function != nullptr && windows::module_at(function) == handle_;
}

std::string_view own_library_path() {
  static const std::string& path = *new std::string(own_real_path());
  return path;
}

std::string own_real_path() {
  return windows::path_of_module(windows::module_at(reinterpret_cast<const void*>(&own_real_path)));
}

}  // namespace weft
