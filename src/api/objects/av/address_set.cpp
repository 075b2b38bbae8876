#include "api/objects/av/address_set.h"

namespace weft {
namespace {

// With these flags a program promises to use only some operations. That saves nothing here, so they are
// ignored.
constexpr uint64_t kRestrictions = FI_BARRIER_SET | FI_BROADCAST_SET | FI_ALLTOALL_SET | FI_ALLREDUCE_SET |
                                   FI_ALLGATHER_SET | FI_REDUCE_SCATTER_SET | FI_REDUCE_SET | FI_SCATTER_SET |
                                   FI_GATHER_SET;

}  // namespace

AddressSet::AddressSet(const AddressTable& table, UseCount& vector, const Log& log,
                       const fi_av_set_attr& attr, void* context)
    : Object(FI_CLASS_AV_SET, context, log), table_(table), vector_(vector) {
  if ((attr.flags & ~(FI_UNIVERSE | kRestrictions)) != 0) {
    fail(FI_EBADFLAGS, "an address set does not take the flags {:#x}", attr.flags);
  }
  if (attr.comm_key_size != 0) {
    key_.assign(&required(attr.comm_key, "the communication key"), attr.comm_key + attr.comm_key_size);
  }
  if ((attr.flags & FI_UNIVERSE) != 0) {
    add_range(0, FI_ADDR_NOTAVAIL, 1);
  } else if (attr.start_addr != FI_ADDR_NOTAVAIL || attr.end_addr != FI_ADDR_NOTAVAIL) {
    if (attr.start_addr > attr.end_addr || attr.end_addr == FI_ADDR_NOTAVAIL) {
      fail(FI_EINVAL, "{:#x} to {:#x} is not a range of addresses", attr.start_addr, attr.end_addr);
    }
    if (attr.stride == 0 && attr.start_addr != attr.end_addr) fail(FI_EINVAL, "a range needs a stride");
    add_range(attr.start_addr, attr.end_addr, std::max<uint64_t>(attr.stride, 1));
    if (attr.count != 0 && members_.size() > attr.count) {
      fail(FI_EINVAL, "the range holds {} addresses, but the count is {}", members_.size(), attr.count);
    }
  }
  static constinit fi_ops_av_set calls{.size = sizeof calls,
                                       .set_union = Entry<&AddressSet::unite>::call,
                                       .intersect = Entry<&AddressSet::intersect>::call,
                                       .diff = Entry<&AddressSet::subtract>::call,
                                       .insert = Entry<&AddressSet::insert>::call,
                                       .remove = Entry<&AddressSet::remove>::call,
                                       .addr = Entry<&AddressSet::address>::call};
  ops = &calls;
}

const AddressSet& AddressSet::within(const AddressTable& table, const fid_av_set* handle) {
  const AddressSet* set = try_from(&required(handle, "the address set").fid);
  if (set == nullptr) fail(FI_EINVAL, "the object is not an address set");
  if (&set->table_ != &table) fail(FI_EINVAL, "the set belongs to another address vector");
  return *set;
}

void AddressSet::add_range(fi_addr_t first, fi_addr_t last, uint64_t stride) {
  const size_t extent = table_.extent();
  for (fi_addr_t index = first; index <= last && index < extent;
       index += std::min<uint64_t>(stride, extent)) {
    if (table_.holds(index)) add({&index, 1});
  }
}

void AddressSet::add(std::span<const fi_addr_t> candidates) {
  const size_t before = members_.size();
  try {
    for (const fi_addr_t candidate : candidates) {
      if (present_.contains(candidate)) continue;
      members_.push_back(candidate);
      present_.insert(candidate);
    }
  } catch (const std::bad_alloc&) {
    for (; members_.size() > before; members_.pop_back()) present_.erase(members_.back());
    throw;
  }
}

template <class Predicate>
void AddressSet::remove_if(Predicate unwanted) {
  std::erase_if(members_, [&](fi_addr_t member) { return unwanted(member) && present_.erase(member) != 0; });
}

int AddressSet::unite(const fid_av_set* other) {
  add(within(table_, other).members_);
  return 0;
}

int AddressSet::intersect(const fid_av_set* other) {
  const AddressSet& kept = within(table_, other);
  remove_if([&](fi_addr_t member) { return !kept.present_.contains(member); });
  return 0;
}

int AddressSet::subtract(const fid_av_set* other) {
  const AddressSet& dropped = within(table_, other);
  remove_if([&](fi_addr_t member) { return dropped.present_.contains(member); });
  return 0;
}

int AddressSet::insert(fi_addr_t member) {
  std::ignore = table_.at(member);
  if (present_.contains(member)) fail(FI_EINVAL, "the set already holds address {:#x}", member);
  add({&member, 1});
  return 0;
}

int AddressSet::remove(fi_addr_t member) {
  if (!present_.contains(member)) fail(FI_EINVAL, "the set does not hold address {:#x}", member);
  remove_if([&](fi_addr_t candidate) { return candidate == member; });
  return 0;
}

int AddressSet::address(fi_addr_t* result) {
  required(result, "the pointer for the address") = kAddress;
  return 0;
}

}  // namespace weft
