// The texts with which tools and processes tell each other where to call. They hold secrets.
#pragma once

#include <string>
#include <vector>

#include "base/net/address.h"
#include "transport/carriers.h"

namespace weft {

// How a tool reaches an endpoint.
struct Contact {
  // Throws if `text` is none.
  static Contact parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
  // The same way to another endpoint of the job.
  [[nodiscard]] Contact at(const Address& other) const { return {transport, other, keyed, key}; }

  // The one for other hosts, or else "shm".
  std::string transport;
  Address address;
  // Whether the endpoint has an authorisation key. The key itself never crosses the network, so it may be
  // missing.
  bool keyed = false;
  std::string key;
};

std::string_view farthest_transport(Carriers carriers);

// Where `weft run` takes reports: the value of FI_WEFT_REPORT_TO.
struct ReportAddress {
  // Throws if `text` is none.
  static ReportAddress parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;

  // Both ends prove it, since a private address may lead to another host than the one that was meant.
  std::string key;
  std::vector<Address> addresses;
};

}  // namespace weft
