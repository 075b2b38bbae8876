// The parts of Address that turn text into addresses.

#include <rdma/fi_errno.h>

#include <algorithm>
#include <charconv>

#include "base/failure.h"
#include "base/net/address.h"
#include "base/os/net/host_network.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr std::string_view kSchemeEnd = "://";

// IPv6 may have brackets and a %scope.
std::optional<Address> parse_numeric_host(std::string_view host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const size_t percent = host.find('%');
  const bool scoped = percent != std::string_view::npos;
  std::optional<IpAddress> ip = parse_ip_host(host.substr(0, percent));
  if (!ip || (ip->family != kIpv6Family && (bracketed || scoped))) return std::nullopt;
  if (scoped) {
    const std::string scope(host.substr(percent + 1));
    const auto index = parse_integer<uint32_t>(scope);
    ip->scope = index ? *index : interface_index(scope);
    if (ip->scope == 0) return std::nullopt;
  }
  return Address(*ip);
}

bool is_of_family(const Address& address, int family) {
  return family == kAnyFamily || address.family() == family;
}

// The value of `secret` in the query of `text`: zeros if there is none, and empty if it is malformed.
std::optional<Address::Secret> parse_secret(std::string_view text) {
  constexpr std::string_view kKey = "secret=";
  Address::Secret secret{};
  const size_t query = text.find('?');
  if (query == std::string_view::npos) return secret;
  for (const std::string_view pair : split(text.substr(query + 1), '&')) {
    if (!pair.starts_with(kKey)) continue;
    if (pair.size() != kKey.size() + 2 * secret.size()) return std::nullopt;
    const char* digits = pair.data() + kKey.size();
    for (uint8_t& byte : secret) {
      if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
      digits += 2;
    }
  }
  return secret;
}

// [host][:[port]], then fields and a query, of which only the secret means something to us.
std::optional<Address> parse_host_and_port(std::string_view text, int family) {
  const auto secret = parse_secret(text);
  text = text.substr(0, text.find_first_of("/?"));
  const size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  const std::string_view host = text.substr(0, colon);
  const std::string_view service = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const auto address = host.empty() ? Address::wildcard(family) : parse_numeric_host(host);
  const auto port = service.empty() ? uint16_t{0} : parse_integer<uint16_t>(service);
  if (!address || !port || !secret || !is_of_family(*address, family)) return std::nullopt;
  return address->with_port(*port).with_secret(*secret);
}

std::vector<Address> ask_resolver(const char* node, const char* service, int family) {
  std::vector<Address> found;
  for (const IpAddress& ip : query_resolver(node, service, family)) found.emplace_back(ip);
  if (found.empty()) fail(FI_EADDRNOTAVAIL, "\"{}\" has no IP address", view_of(node));
  std::stable_partition(found.begin(), found.end(),
                        [](const Address& a) { return a.family() == kIpv4Family; });
  return found;
}

uint16_t resolve_port(const char* service) {
  const std::string_view text = trim(view_of(service));
  if (text.empty()) return 0;
  if (const auto port = parse_integer<uint16_t>(text)) return *port;
  // The resolver would wrap such a number round instead of refusing it.
  if (text.find_first_not_of("+-0123456789") == std::string_view::npos) {
    fail(FI_EINVAL, "port {} is not between 0 and 65535", text);
  }
  return ask_resolver(nullptr, service, kIpv4Family).front().port();
}

std::vector<Address> resolve_host(const char* node, int family, bool numeric_only) {
  const std::string_view text = view_of(node);
  if (text.empty()) {
    if (family != kAnyFamily) return {Address::wildcard(family)};
    return {Address::wildcard(kIpv4Family), Address::wildcard(kIpv6Family)};
  }
  const bool has_scheme = Address::has_scheme(text);
  if (const auto address = has_scheme ? Address::parse(text) : parse_numeric_host(text)) {
    if (!is_of_family(*address, family)) {
      fail(FI_EADDRNOTAVAIL, "{} is not an IPv{} address", text, family == kIpv6Family ? 6 : 4);
    }
    return {*address};
  }
  if (has_scheme) fail(FI_EINVAL, "\"{}\" is not an address such as fi_sockaddr_in://192.0.2.1:7471", text);
  if (numeric_only) fail(FI_EINVAL, "\"{}\" is not a numeric address, as FI_NUMERICHOST promises", text);
  return ask_resolver(node, nullptr, family);
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  const size_t scheme_length = text.find(kSchemeEnd);
  if (scheme_length == std::string_view::npos || text.find('\0') != std::string_view::npos)
    return std::nullopt;
  const std::string_view scheme = text.substr(0, scheme_length);
  const std::string_view rest = text.substr(scheme_length + kSchemeEnd.size());
  if (scheme == "fi_sockaddr" || scheme == "fi_sockaddr_ip") return parse_host_and_port(rest, kAnyFamily);
  if (scheme == "fi_sockaddr_in") return parse_host_and_port(rest, kIpv4Family);
  if (scheme == "fi_sockaddr_in6") return parse_host_and_port(rest, kIpv6Family);
  if (scheme.starts_with("fi_sockaddr") || rest.empty()) return std::nullopt;
  return named(rest);
}

bool Address::has_scheme(std::string_view text) { return text.find(kSchemeEnd) != std::string_view::npos; }

std::vector<Address> Address::resolve_all(const char* node, const char* service, int family,
                                          bool numeric_only) {
  const uint16_t port = resolve_port(service);
  std::vector<Address> found = resolve_host(node, family, numeric_only);
  if (port != 0) {
    for (Address& address : found) address = address.with_port(port);
  }
  return found;
}

Address Address::resolve(const char* node, const char* service, int family) {
  return resolve_all(node, service, family, /*numeric_only=*/false).front();
}

}  // namespace weft
