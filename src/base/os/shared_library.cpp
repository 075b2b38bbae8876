#include "base/os/shared_library.h"

#include <dlfcn.h>
#include "base/text.h"

namespace weft {

SharedLibrary::SharedLibrary(const char* name)
    : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), error_(handle_ == nullptr ? view_of(dlerror()) : "") {}

void* SharedLibrary::find_symbol(const char* name) const { return dlsym(handle_, name); }

std::string_view own_library_path() {
  Dl_info self{};
  return dladdr(reinterpret_cast<const void*>(&own_library_path), &self) != 0 ? view_of(self.dli_fname) : "";
}

}  // namespace weft
