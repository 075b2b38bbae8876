#include "api/objects/av/address_vector.h"

#include "api/objects/av/address_format.h"
#include "api/objects/av/address_set.h"
#include "base/net/local_name.h"
#include "base/text.h"

namespace weft {
namespace {

int context_bits_of(const fi_av_attr& attr) {
  if (attr.rx_ctx_bits < 0 || attr.rx_ctx_bits > 32)
    fail(FI_EINVAL, "{} bits cannot name a receive context", attr.rx_ctx_bits);
  return attr.rx_ctx_bits;
}

// "host09" and 2 make "host11"; an IP address counts up as a number.
std::string count_up(const std::string& name, size_t steps) {
  if (steps == 0) return name;
  if (std::optional<IpAddress> ip = parse_ip_host(name)) {
    for (size_t i = ip->host_size(); i-- > 0; steps >>= 8)
      ip->host[i] = static_cast<uint8_t>(steps += ip->host[i]);
    return format_ip_host(*ip);
  }
  const size_t stem = name.find_last_not_of("0123456789") + 1;
  if (stem == name.size()) fail(FI_EINVAL, "'{}' does not end in a number to count from", name);
  return fmt::format("{}{:0{}}", name.substr(0, stem), std::strtoull(&name[stem], nullptr, 10) + steps,
                     name.size() - stem);
}

}  // namespace

AddressVector::AddressVector(Domain& domain, fi_av_attr& attr, void* context)
    : Object(FI_CLASS_AV, context, domain.log()),
      domain_(domain),
      flags_(attr.flags),
      table_(context_bits_of(attr), (attr.flags & FI_AV_USER_ID) != 0) {
  if ((attr.flags & ~(FI_EVENT | FI_READ | FI_SYMMETRIC | FI_AV_USER_ID)) != 0) {
    fail(FI_EINVAL, "an address vector does not take the flags {:#x}", attr.flags);
  }
  if (static_cast<unsigned>(attr.type) > FI_AV_TABLE)
    fail(FI_EINVAL, "there is no address vector type {}", static_cast<int>(attr.type));
  if ((attr.flags & FI_READ) != 0 && attr.name == nullptr)
    fail(FI_EINVAL, "only a named address vector can be read-only");
  if (attr.name != nullptr) share(attr);
  if (attr.type == FI_AV_UNSPEC) attr.type = FI_AV_TABLE;
  static constinit WithXpuSlot<fi_ops_av> calls(
      {.insert = Entry<&AddressVector::insert>::call,
       .insertsvc = Entry<&AddressVector::insert_service>::call,
       .insertsym = Entry<&AddressVector::insert_symmetric>::call,
       .remove = Entry<&AddressVector::remove>::call,
       .lookup = Entry<&AddressVector::look_up>::call,
       .straddr = [](fid_av* self, const void* address, char* text,
                     size_t* size) { return from(self).describe(address, text, size); },
       .av_set = Entry<&AddressVector::open_set>::call,
       .insert_auth_key = kUnsupported,
       .lookup_auth_key = kUnsupported,
       .set_user_id = Entry<&AddressVector::set_user_id>::call});
  ops = &calls;
}

AddressVector::~AddressVector() {
  if (event_queue_) event_queue_->forget(&fid);
}

void AddressVector::share(fi_av_attr& attr) {
  using Access = NamedMemory::Access;
  const char* domain_name = domain_->info().domain_attr->name;
  auto journal = std::make_unique<AddressJournal>(
      fmt::format("{}/{}", domain_->fabric().provider().name, domain_name != nullptr ? domain_name : ""),
      attr.name, (attr.flags & FI_READ) != 0 ? Access::kReadExisting : Access::kWriteOrCreate);
  // An index means the same in every process, so a map_addr that the program chose can be ignored.
  if (attr.map_addr == nullptr) attr.map_addr = journal->handles();
  table_.share(std::move(journal));
}

void AddressVector::require_writable() const {
  if ((flags_ & FI_READ) != 0) fail(FI_EACCES, "the address vector was opened with FI_READ");
}

int AddressVector::open_set(fi_av_set_attr* attr, fid_av_set** set, void* context) {
  return open_object<AddressSet>(set, table_, *this, log(), required(attr, "attr"), context);
}

int AddressVector::bind(struct fid* other, uint64_t flags) {
  EventQueue* queue = EventQueue::try_from(other);
  if (queue == nullptr || flags != 0)
    fail(FI_EINVAL, "only an event queue can be bound to an address vector, with no flags");
  if (event_queue_) fail(FI_EINVAL, "the address vector already has an event queue");
  event_queue_ = Use(*queue);
  return 0;
}

int AddressVector::insert_each(size_t count, const std::function<Address(size_t)>& address_at,
                               fi_addr_t* indices, uint64_t flags, void* context) {
  require_writable();
  const bool asynchronous = (flags_ & FI_EVENT) != 0;
  const bool with_ids = (flags & FI_AV_USER_ID) != 0;
  if (asynchronous && !event_queue_) fail(FI_ENOEQ, "an address vector with FI_EVENT needs an event queue");
  if ((flags & ~(FI_MORE | FI_SYNC_ERR | FI_AV_USER_ID)) != 0)
    fail(FI_EBADFLAGS, "an insertion does not take the flags {:#x}", flags);
  if (with_ids && (flags_ & FI_AV_USER_ID) != 0)
    fail(FI_EINVAL, "this address vector takes user ids through fi_av_set_user_id");
  if (with_ids) required(indices, "the array of user ids");
  int* const errors = (flags & FI_SYNC_ERR) != 0 && !asynchronous
                          ? &required(static_cast<int*>(context), "the array of errors")
                          : nullptr;

  const std::lock_guard hold(changing_);
  int inserted = 0;
  for (size_t i = 0; i < count; ++i) {
    fi_addr_t index = FI_ADDR_NOTAVAIL;
    int error = 0;
    try {
      index = table_.insert(address_at(i), with_ids ? std::optional(indices[i]) : std::nullopt);
      ++inserted;
    } catch (const std::exception&) {
      const Failure failure = Failure::current();
      error = failure.code();
      log().warn(FI_LOG_AV, "address {} was not inserted: {}", i, failure.what());
      if (asynchronous) event_queue_->post_error({&fid, context, i}, failure);
    }
    if (indices != nullptr) indices[i] = index;
    if (errors != nullptr) errors[i] = error;
  }
  if (!asynchronous) return inserted;
  event_queue_->post(FI_AV_COMPLETE, {&fid, context, static_cast<uint64_t>(inserted)});
  return 0;
}

int AddressVector::insert(const void* addresses, size_t count, fi_addr_t* indices, uint64_t flags,
                          void* context) {
  if (count != 0 && addresses == nullptr) fail(FI_EINVAL, "the array of addresses is null");
  const uint32_t format = domain_->address_format();
  const auto* next = static_cast<const char*>(addresses);
  const bool pointers = format == FI_ADDR_STR && count != 0 && holds_pointers(next);
  return insert_each(
      count,
      [&](size_t i) {
        if (pointers) return decode(static_cast<const char* const*>(addresses)[i]);
        const char* address = next;
        next += encoded_size_at(format, address);
        return decode(address);
      },
      indices, flags, context);
}

Address AddressVector::decode(const char* address) const {
  return decode_peer(domain_->fabric().provider(), domain_->address_format(), address);
}

Address AddressVector::resolve(const char* node, const char* service) const {
  required(node, "the node");
  const uint32_t format = domain_->address_format();
  if (has_local_names(domain_->fabric().provider(), format)) {
    const Address named = decode(spell_local_name(node, view_of(service)).c_str());
    if (!named.is_ip()) return named;
  }
  const Address address = Address::resolve(
      node, service, format == kOpaqueFormat ? source_of(domain_->info()).family() : family_of(format));
  if (!address.is_ip()) fail(FI_EINVAL, "\"{}\" is no IP address", node);
  return address;
}

int AddressVector::insert_service(const char* node, const char* service, fi_addr_t* index, uint64_t flags,
                                  void* context) {
  return insert_each(
      1, [&](size_t) { return resolve(node, service); }, index, flags, context);
}

int AddressVector::insert_symmetric(const char* node, size_t nodes, const char* service, size_t services,
                                    fi_addr_t* indices, uint64_t flags, void* context) {
  const std::string first_node = &required(node, "the node");
  const std::string first_service = &required(service, "the service");
  size_t count = 0;
  if (__builtin_mul_overflow(nodes, services, &count) || count > INT32_MAX)
    fail(FI_EINVAL, "too many addresses for one call");
  // A name that does not end in a number fails the whole call, before any address is inserted.
  if (count != 0) count_up(first_node, nodes - 1), count_up(first_service, services - 1);
  return insert_each(
      count,
      [&](size_t i) {
        return resolve(count_up(first_node, i / services).c_str(),
                       count_up(first_service, i % services).c_str());
      },
      indices, flags, context);
}

int AddressVector::remove(fi_addr_t* indices, size_t count, uint64_t flags) {
  require_writable();
  if (flags != 0) fail(FI_EBADFLAGS, "a removal takes no flags");
  if (count != 0) required(indices, "the array of addresses");
  const std::lock_guard hold(changing_);
  const std::span all(indices, count);
  std::vector<PeerId> peers;
  peers.reserve(count);
  for (const fi_addr_t index : all) peers.push_back(table_.at(without_context(index)).fingerprint());
  for (const fi_addr_t index : all) {
    if (table_.holds(without_context(index))) table_.remove(without_context(index));
  }
  domain_->for_each_endpoint([&](const EndpointRecord& endpoint) {
    if (endpoint.addresses != &table_) return;
    for (const fi_addr_t index : all) endpoint.engine->directory.forget_route(without_context(index));
    for (const PeerId peer : peers) endpoint.engine->sessions().on_removed(peer);
  });
  return 0;
}

int AddressVector::look_up(fi_addr_t index, void* address, size_t* size) {
  size_t& room = required(size, "the address length");
  room = table_.at(without_context(index))
             .encode(domain_->address_format(), address, address == nullptr ? 0 : room);
  return 0;
}

int AddressVector::set_user_id(fi_addr_t index, fi_addr_t user_id, uint64_t flags) {
  if (flags != 0) fail(FI_EBADFLAGS, "setting a user id takes no flags");
  table_.set_user_id(without_context(index), user_id);
  return 0;
}

const char* AddressVector::describe(const void* address, char* text, size_t* size) const {
  const int result = guarded(log(), kSubsystem, [&] {
    const Address decoded =
        decode_address(domain_->fabric().provider(), domain_->address_format(), address, kLongestAddress);
    size_t& room = required(size, "the length");
    room = decoded.encode(FI_ADDR_STR, text, text == nullptr ? 0 : room);
    return 0;
  });
  return result == 0 ? text : nullptr;
}

}  // namespace weft
