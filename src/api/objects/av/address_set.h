#pragma once

#include <rdma/fi_collective.h>

#include <unordered_set>
#include <vector>

#include "api/objects/object.h"
#include "engine/av/address_table.h"

namespace weft {

// fi_av_set: an ordered subset of an address vector. A group copies it when it is joined.
class AddressSet final : public Object<AddressSet, fid_av_set> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_AV;
  // What fi_av_set_addr returns. A join is given the set itself, so all sets can have the same address.
  static constexpr fi_addr_t kAddress = FI_ADDR_NOTAVAIL - 1;

  // `vector` is the address vector that owns `table`.
  AddressSet(const AddressTable& table, UseCount& vector, const Log& log, const fi_av_set_attr& attr,
             void* context);

  // Throws unless `handle` is a set drawn from `table`.
  static const AddressSet& within(const AddressTable& table, const fid_av_set* handle);

  [[nodiscard]] const std::vector<fi_addr_t>& members() const { return members_; }
  [[nodiscard]] Bytes key() const { return bytes_at(key_.data(), key_.size()); }

 private:
  void add_range(fi_addr_t first, fi_addr_t last, uint64_t stride);
  // Appends those of `candidates` that are new: all of them, or none if memory runs out.
  void add(std::span<const fi_addr_t> candidates);
  template <class Predicate>
  void remove_if(Predicate unwanted);

  int unite(const fid_av_set* other);
  int intersect(const fid_av_set* other);
  int subtract(const fid_av_set* other);
  int insert(fi_addr_t member);
  int remove(fi_addr_t member);
  int address(fi_addr_t* result);

  const AddressTable& table_;
  Use<UseCount> vector_;
  std::vector<uint8_t> key_;
  std::vector<fi_addr_t> members_;
  std::unordered_set<fi_addr_t> present_;
};

}  // namespace weft
