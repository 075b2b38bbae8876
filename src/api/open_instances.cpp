#include "api/open_instances.h"

#include <vector>

#include "base/os/fork_delay.h"
#include "base/text.h"

namespace weft {
namespace {

ProcessMutex instances_mutex;

// Oldest first. Never destroyed, because programs close their objects in exit handlers.
std::vector<const OpenInstance*>& instances() {
  static auto* const list = new std::vector<const OpenInstance*>;
  return *list;
}

}  // namespace

OpenInstance::OpenInstance(fid_fabric* fabric, const Provider& provider, const fi_fabric_attr& attr)
    : OpenInstance(Kind::kFabric, fabric, provider, view_of(attr.name), "") {}

OpenInstance::OpenInstance(fid_domain* domain, const Provider& provider, const fi_info& info)
    : OpenInstance(Kind::kDomain, domain, provider,
                   info.fabric_attr != nullptr ? view_of(info.fabric_attr->name) : "",
                   info.domain_attr != nullptr ? view_of(info.domain_attr->name) : "") {}

OpenInstance::OpenInstance(Kind kind, void* object, const Provider& provider, std::string_view fabric,
                           std::string_view domain)
    : kind_(kind), object_(object), provider_(&provider), fabric_name_(fabric), domain_name_(domain) {
  const std::lock_guard lock(instances_mutex);
  instances().push_back(this);
}

OpenInstance::~OpenInstance() {
  const std::lock_guard lock(instances_mutex);
  std::erase(instances(), this);
}

void* OpenInstance::find(Kind kind, const Provider& provider, std::string_view fabric,
                         std::string_view domain, const void* wanted) {
  const std::lock_guard lock(instances_mutex);
  for (const OpenInstance* open : instances()) {
    if (open->kind_ == kind && open->provider_ == &provider && open->fabric_name_ == fabric &&
        open->domain_name_ == domain && (wanted == nullptr || wanted == open->object_)) {
      return open->object_;
    }
  }
  return nullptr;
}

fid_fabric* OpenInstance::find_fabric(const Provider& provider, std::string_view fabric,
                                      const fid_fabric* wanted) {
  return static_cast<fid_fabric*>(find(Kind::kFabric, provider, fabric, "", wanted));
}

fid_domain* OpenInstance::find_domain(const Provider& provider, std::string_view fabric,
                                      std::string_view domain, const fid_domain* wanted) {
  return static_cast<fid_domain*>(find(Kind::kDomain, provider, fabric, domain, wanted));
}

}  // namespace weft
