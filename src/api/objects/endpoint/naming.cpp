#include "api/objects/endpoint/naming.h"

#include "api/info.h"
#include "api/objects/object.h"
#include "base/net/interfaces.h"
#include "base/os/random.h"
#include "engine/wire/limits.h"

namespace weft {
namespace {

std::string key_of(const fi_info& info, const fi_info& domain_info) {
  for (const auto& [key, size] :
       {std::pair{info.ep_attr->auth_key, info.ep_attr->auth_key_size},
        {info.domain_attr->auth_key, info.domain_attr->auth_key_size},
        {domain_info.domain_attr->auth_key, domain_info.domain_attr->auth_key_size}}) {
    if (key == nullptr || size == 0) continue;
    if (size > limits::kAuthKeySize)
      fail(FI_EINVAL, "an authorisation key has at most {} bytes", limits::kAuthKeySize);
    return {reinterpret_cast<const char*>(key), size};
  }
  return settings().auth_key;
}

}  // namespace

Naming::Naming(const Provider& provider, const fi_info& info, const fi_info& domain_info)
    : provider_(provider),
      format_(info.addr_format),
      domain_name_(info.domain_attr->name != nullptr ? info.domain_attr->name : ""),
      options_{carriers_of(provider, info.ep_attr->type), source_of(info), info.ep_attr->type == FI_EP_MSG,
               key_of(info, domain_info)},
      plain_(is_plain(provider, info.ep_attr->type)) {}

// The domain's own interface if it has an address of that family, and otherwise the best one.
Address Naming::default_host(int family) const {
  if (is_local_only(options_.carriers))
    return Address::loopback(family == kIpv6Family ? kIpv6Family : kIpv4Family);
  Address best;
  for (const DomainOffer& domain : provider_.domains(provider_, list_interfaces())) {
    if (family != kAnyFamily && domain.address.family() != family) continue;
    if (domain.name == domain_name_) return domain.address;
    if (best.empty()) best = domain.address;
  }
  if (best.empty()) fail(FI_EADDRNOTAVAIL, "no network interface has an address in the endpoint's format");
  return best;
}

Address Naming::address_to_bind() const {
  const bool takes_name = format_ == FI_ADDR_STR && is_local_only(options_.carriers);
  const Address address =
      options_.address.empty() && !takes_name ? default_host(family_of(format_)) : options_.address;
  // A program that names a port expects peers that know only that.
  if (format_ != kOpaqueFormat || address.port() != 0) return address;
  Address::Secret secret;
  fill_random(std::as_writable_bytes(std::span(secret)));
  return address.with_secret(secret);
}

Address Naming::name_for(const Address& bound) const {
  if (!bound.is_ip() || !bound.is_wildcard()) return bound;
  return default_host(bound.family()).with_port(bound.port()).with_secret(bound.secret());
}

udp::DatagramSocket& Naming::socket(Poller& poller) {
  if (socket_) return *socket_;
  auto socket = std::make_unique<udp::DatagramSocket>(poller, address_to_bind());
  name_ = name_for(socket->address());
  return *(socket_ = std::move(socket));
}

TransportSelector& Naming::selector(Poller& poller) {
  if (selector_) return *selector_;
  TransportSelector::Options options = options_;
  options.address = address_to_bind();
  auto selector = std::make_unique<TransportSelector>(poller, std::move(options));
  const Address name = name_for(selector->address());
  if (!options_.connected) selector->listen();
  name_ = name;
  return *(selector_ = std::move(selector));
}

const Address& Naming::name(Poller& poller) {
  if (name_.empty() && plain_) socket(poller);
  if (name_.empty()) selector(poller);
  return name_;
}

const Address& Naming::name_toward(Poller& poller, const Address& peer) {
  if (const auto routed = selector(poller).address_toward(peer)) name_ = *routed;
  return name_;
}

Address Naming::name_when_called(const Address& called) const {
  const bool heard_there =
      selector_->address().is_wildcard() && called.family() == name_.family() && is_local(called);
  return heard_there ? called.with_port(name_.port()).with_secret(name_.secret()) : name_;
}

Address Naming::release() noexcept {
  const Address address = selector_ ? selector_->address() : socket_ ? socket_->address() : options_.address;
  selector_.reset();
  socket_.reset();
  name_ = {};
  return address;
}

void Naming::set(Poller& poller, const void* address, size_t size) {
  const auto decoded = address == nullptr ? std::nullopt : Address::decode(format_, address, size);
  if (!decoded) fail(FI_EINVAL, "the {} bytes given are no address in the endpoint's format", size);
  const Address before = release();
  options_.address = *decoded;
  try {
    name(poller);
  } catch (const std::exception&) {
    options_.address = before;
    throw;
  }
}

int Naming::write(const Address& value, void* address, size_t* size) const {
  const size_t room = address == nullptr ? 0 : required(size, "the address length");
  required(size, "the address length") = value.encode(format_, address, room);
  return *size <= room ? 0 : -FI_ETOOSMALL;
}

void Naming::forbid_shared_memory() {
  if (is_local_only(options_.carriers))
    fail(FI_EOPNOTSUPP, "the {} provider has nothing but shared memory", provider_.name);
  options_.carriers.shm = false;
  if (selector_) selector_->give_up_shared_memory();
}

}  // namespace weft
