#include "api/discovery/query.h"

#include <algorithm>

#include "base/failure.h"
#include "base/log/log.h"
#include "base/shortage.h"
#include "base/text.h"

namespace weft {

Query::Query(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
             const Abi& abi)
    : version_(version),
      node_(node),
      service_(service),
      flags_(flags),
      hints_as_given_(hints != nullptr ? duplicate(*hints, abi) : nullptr),
      hints_(hints != nullptr ? copy_info(*hints_as_given_, kApiVersion) : allocate_info()) {}

bool Query::names_address() const { return !view_of(node_).empty() || !view_of(service_).empty(); }

const Query::Resolution& Query::resolution() {
  if (resolution_) return *resolution_;
  Resolution& result = resolution_.emplace();
  try {
    result.addresses = Address::resolve_all(node_, service_, kAnyFamily, (flags_ & FI_NUMERICHOST) != 0);
  } catch (const Failure& failure) {
    if (is_shortage(failure)) throw;
    result.failure = failure.what();
  }
  return result;
}

const std::vector<Interface>& Query::interfaces() {
  if (interfaces_) return *interfaces_;
  try {
    return interfaces_.emplace(list_interfaces());
  } catch (const Failure& failure) {
    if (is_shortage(failure)) throw;
    // Some sandboxes do not let a process list the interfaces. Shared memory works there all the same.
    kCoreLog.warn(FI_LOG_CORE, "{}", failure.what());
    return interfaces_.emplace();
  }
}

const std::shared_ptr<const Adapter>& Query::adapter_of(const DomainOffer& domain) {
  std::shared_ptr<const Adapter>& known = adapters_[{domain.name, domain.interface}];
  if (known != nullptr) return known;
  Adapter adapter{.name = domain.interface, .speed = domain.speed, .mtu = domain.mtu};
  describe_interface(adapter);
  if (domain.is_rdma_device()) describe_rdma_device(adapter, domain.name);
  return known = std::make_shared<const Adapter>(std::move(adapter));
}

void Objections::add(std::string sentence) {
  if (std::find(sentences_.begin(), sentences_.end(), sentence) == sentences_.end()) {
    sentences_.push_back(std::move(sentence));
  }
}

void Objections::mismatch(std::string_view hint, std::string_view asked, std::string_view offered) {
  add(fmt::format("{}: asked for {}, offers {}", hint, asked, offered.empty() ? "none" : offered));
}

}  // namespace weft
