#pragma once

#include <rdma/fabric.h>

#include <memory>
#include <optional>
#include <string_view>

#include "api/abi.h"
#include "base/net/address.h"

// Owning fi_info structures. Each part of one is a block of its own on the C heap, because programs replace
// parts with their own malloc and strdup results. All of these throw std::bad_alloc when memory runs out.
namespace weft {

struct InfoDeleter {
  void operator()(fi_info* list) const noexcept;
};

// Owns an entry and those that follow it.
using InfoPtr = std::unique_ptr<fi_info, InfoDeleter>;

// Zeroed, with all five attribute structs.
InfoPtr allocate_info();

// Copies one entry laid out for `abi` into the newest layout. Missing attribute structs stay missing.
InfoPtr duplicate(const fi_info& info, const Abi& abi = kAbi19);

// fi_dupinfo for a caller whose layout is `abi`. Null if memory is short.
fi_info* duplicate_or_allocate(const fi_info* info, const Abi& abi);

// Gives `info` a zeroed attribute struct for each that it lacks.
void add_missing_attributes(fi_info& info);

// A safe copy of what a program of `api_version` passed to an inline call: newest layout, nothing missing.
InfoPtr copy_info(const fi_info& info, uint32_t api_version);

// In the entry's addr_format. An empty address clears the field.
void set_source(fi_info& info, const Address& address);
void set_destination(fi_info& info, const Address& address);
// Puts `text` in src_addr or dest_addr as it is.
void set_text_address(void*& field, size_t& length, std::string_view text);

// Empty if the entry has none. Throws Failure if it has one that is not in its addr_format.
Address source_of(const fi_info& info);
Address destination_of(const fi_info& info);

// Replaces one of an entry's names.
void set_name(char*& field, std::string_view name);

// A list under construction.
class InfoList {
 public:
  // Takes `entries`, which may be one, several or none.
  void append(InfoPtr entries);

  bool empty() const { return head_ == nullptr; }
  InfoPtr take();

 private:
  InfoPtr head_;
  fi_info* last_ = nullptr;
};

// Detaches and returns the first entry of a list that is not empty.
InfoPtr pop_front(InfoPtr& list);

}  // namespace weft
