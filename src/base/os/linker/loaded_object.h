#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace weft {

// The program or one of its libraries, as the dynamic linker has mapped it.
class LoadedObject {
 public:
  // No object is unloaded while `visit` runs, and it must not call the dynamic linker.
  static void for_each(const std::function<void(const LoadedObject&)>& visit);

  // Empty for the program.
  [[nodiscard]] const char* path() const { return info_.dlpi_name; }
  [[nodiscard]] uintptr_t base() const { return info_.dlpi_addr; }
  [[nodiscard]] std::span<const ElfW(Phdr)> segments() const { return {info_.dlpi_phdr, info_.dlpi_phnum}; }

  [[nodiscard]] bool contains(const void* address) const;
  [[nodiscard]] bool needs(std::string_view library) const;

  // Of an entry of the dynamic section; 0 or null if there is none.
  [[nodiscard]] uintptr_t value(int64_t tag) const;
  template <class T>
  [[nodiscard]] const T* table(int64_t tag) const {
    // The dynamic linker adds the base to these addresses only where the section is writable.
    const uintptr_t address = value(tag);
    return reinterpret_cast<const T*>(address != 0 && address < base() ? base() + address : address);
  }

 private:
  explicit LoadedObject(const dl_phdr_info& info) : info_(info) {}

  [[nodiscard]] std::span<const ElfW(Dyn)> dynamic_section() const;

  const dl_phdr_info& info_;
};

}  // namespace weft
