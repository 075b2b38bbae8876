#pragma once

#include <rdma/fabric.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/info.h"
#include "api/provider_table.h"
#include "base/net/interfaces.h"
#include "base/os/net/adapter.h"

namespace weft {

// Flags that plug-ins pass when they call back into fi_getinfo.
inline constexpr uint64_t kFromInsideLibrary = uint64_t{1} << 58;
inline constexpr uint64_t kCoreProvidersOnly = uint64_t{1} << 59;
inline constexpr uint64_t kHiddenProvidersToo = uint64_t{1} << 60;
inline constexpr uint64_t kOffloadProvidersOnly = uint64_t{1} << 61;

// One call of fi_getinfo. What is slow to find out about the host is found once, and only if a provider asks.
class Query {
 public:
  struct Resolution {
    std::vector<Address> addresses;
    std::string failure;  // Why there are none.
  };

  Query(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
        const Abi& abi);

  uint32_t version() const { return version_; }
  const char* node() const { return node_; }
  const char* service() const { return service_; }
  uint64_t flags() const { return flags_; }

  // Zero wherever the program gave nothing.
  const fi_info& hints() const { return *hints_; }
  // For plug-ins, which distinguish a missing struct from a zeroed one. May be null.
  const fi_info* hints_as_given() const { return hints_as_given_.get(); }

  bool names_address() const;
  const Resolution& resolution();
  const std::vector<Interface>& interfaces();
  // For a domain that has an interface.
  const std::shared_ptr<const Adapter>& adapter_of(const DomainOffer& domain);

 private:
  uint32_t version_;
  const char* node_;
  const char* service_;
  uint64_t flags_;
  InfoPtr hints_as_given_;
  InfoPtr hints_;
  std::optional<Resolution> resolution_;
  std::optional<std::vector<Interface>> interfaces_;
  // By the names of domain and interface.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Adapter>> adapters_;
};

// Why a provider rejected some or all of a query: a sentence for each distinct reason.
class Objections {
 public:
  void add(std::string sentence);
  void mismatch(std::string_view hint, std::string_view asked, std::string_view offered);

  bool empty() const { return sentences_.empty(); }
  const std::vector<std::string>& sentences() const { return sentences_; }

 private:
  std::vector<std::string> sentences_;
};

}  // namespace weft
