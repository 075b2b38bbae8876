#include "base/os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "base/failure.h"
#include "base/shortage.h"
#include "base/text.h"

namespace weft {

SharedLibrary::SharedLibrary(const char* name) {
  errno = 0;
  handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  const bool heap_failed = errno == ENOMEM;
  error_ = view_of(dlerror());
  if (heap_failed) fail(ENOMEM, "{}", error_);
  // The loader has an errno of its own, which shows only in its sentence.
  for (const int code : kShortages) {
    if (error_.ends_with(error_text(code))) fail(code, "{}", error_);
  }
}

void* SharedLibrary::find_symbol(const char* name, const char* version) const {
  return version != nullptr ? dlvsym(handle_, name, version) : dlsym(handle_, name);
}

bool SharedLibrary::holds(const void* function) const {
  Dl_info symbol{};
  void* holder = nullptr;
  void* self = nullptr;
  return dladdr1(function, &symbol, &holder, RTLD_DL_LINKMAP) != 0 &&
         dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&self)) == 0 && holder == self;
}

std::string_view own_library_path() {
  Dl_info self{};
  return dladdr(reinterpret_cast<const void*>(&own_library_path), &self) != 0 ? view_of(self.dli_fname) : "";
}

std::string own_real_path() {
  Dl_info self{};
  link_map* object = nullptr;
  if (dladdr1(reinterpret_cast<const void*>(&own_real_path), &self, reinterpret_cast<void**>(&object),
              RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  const bool program = view_of(object->l_name).empty();
  std::array<char, PATH_MAX> path{};
  return std::string(view_of(realpath(program ? "/proc/self/exe" : object->l_name, path.data())));
}

}  // namespace weft
