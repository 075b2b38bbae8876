#include "mpi_shim/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

namespace weft::mpi_shim {
namespace {

constexpr int kLoaderFailed = 127;

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* list) {
        if (*object->dlpi_name != '\0') static_cast<decltype(paths)*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace

const char* file_at(const void* address) {
  Dl_info place;
  return dladdr(address, &place) != 0 ? place.dli_fname : "";
}

void* find_next(const char* name) {
  if (void* definition = dlsym(RTLD_NEXT, name)) return definition;
  // An interpreter loads its MPI with RTLD_LOCAL, which RTLD_NEXT does not search.
  const char* shim = file_at(&kLoaderFailed);
  for (const std::string& path : loaded_libraries()) {
    void* library = path != shim ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) continue;
    if (void* definition = dlsym(library, name)) return definition;
    dlclose(library);
  }
  return nullptr;
}

void* next_definition(const char* name) {
  if (void* definition = find_next(name)) return definition;
  static_cast<void>(std::fprintf(stderr, "weft: %s was called, but no library defines it\n", name));
  _exit(kLoaderFailed);
}

}  // namespace weft::mpi_shim
