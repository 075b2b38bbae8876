#pragma once

#include <functional>

#include "api/objects/domain/domain.h"
#include "engine/av/address_table.h"

namespace weft {

// FI_AV_MAP and FI_AV_TABLE are the same here: an fi_addr_t is an index into the table.
class AddressVector final : public Object<AddressVector, fid_av> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_AV;

  AddressVector(Domain& domain, fi_av_attr& attr, void* context);
  ~AddressVector();

  [[nodiscard]] const AddressTable& table() const { return table_; }
  [[nodiscard]] Domain& domain() const { return *domain_; }

  int bind(struct fid* other, uint64_t flags);

 private:
  void share(fi_av_attr& attr);
  void require_writable() const;
  // `address_at(i)` is called for each index in turn, and throws for an invalid address.
  int insert_each(size_t count, const std::function<Address(size_t)>& address_at, fi_addr_t* indices,
                  uint64_t flags, void* context);
  [[nodiscard]] Address decode(const char* address) const;
  [[nodiscard]] Address resolve(const char* node, const char* service) const;

  int insert(const void* addresses, size_t count, fi_addr_t* indices, uint64_t flags, void* context);
  int insert_service(const char* node, const char* service, fi_addr_t* index, uint64_t flags, void* context);
  int insert_symmetric(const char* node, size_t nodes, const char* service, size_t services,
                       fi_addr_t* indices, uint64_t flags, void* context);
  int remove(fi_addr_t* indices, size_t count, uint64_t flags);
  int look_up(fi_addr_t index, void* address, size_t* size);
  int set_user_id(fi_addr_t index, fi_addr_t user_id, uint64_t flags);
  int open_set(fi_av_set_attr* attr, fid_av_set** set, void* context);
  const char* describe(const void* address, char* text, size_t* size) const;

  [[nodiscard]] fi_addr_t without_context(fi_addr_t address) const {
    return address & ~fi_addr_t{0} >> table_.context_bits();
  }

  // Keeps an index from being given out again while an endpoint still routes it to its old peer.
  std::mutex changing_;
  Use<Domain> domain_;
  uint64_t flags_;
  AddressTable table_;
  Use<EventQueue> event_queue_;
};

}  // namespace weft
