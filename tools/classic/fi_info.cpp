// fi_info: lists the fabric interfaces, providers and settings that the library offers.
#include <getopt.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "base/text.h"
#include "client/arguments/constant_names.h"
#include "client/discovery.h"
#include "client/process/program.h"

namespace weft::tools {
namespace {

bool mentions(std::string_view text, std::string_view part) {
  return upper_case(text).find(upper_case(part)) != std::string::npos;
}

constexpr const char* kUsage = R"(Usage: fi_info [OPTIONS]

Lists the fabric interfaces that match the filters, or says why none does.

Filters:
  -p, --provider=NAME      provider, such as tcp or 'udp;ofi_rxd'
  -t, --ep_type=TYPE       FI_EP_RDM, FI_EP_MSG or FI_EP_DGRAM
  -c, --caps=CAP|CAP...    needed capabilities, such as 'FI_MSG|FI_RMA'
  -m, --mode=MODE|MODE...  accepted modes, such as FI_CONTEXT (default: all)
  -a, --addr_format=FMT    address format, such as FI_SOCKADDR_IN
  -d, --domain=NAME        domain, usually an interface or device
  -f, --fabric=NAME        fabric, usually a network
  -n, --node=NAME          host to reach
  -s, --src_addr=NAME      local host name or address
  -P, --port=PORT          port of that host or local address

Output:
  -v, --verbose            print every attribute
  -i, --info=TEXT          print every attribute of the entries that contain TEXT
  -l, --list               list the providers
  -e, --env                list the environment variables
  -g, --getenv=TEXT        list the environment variables whose names contain TEXT
      --version            print versions
  -h, --help               print this text
)";

constexpr int kVersionOption = 256;
constexpr std::array kLongOptions{
    option{"provider", required_argument, nullptr, 'p'},
    option{"ep_type", required_argument, nullptr, 't'},
    option{"caps", required_argument, nullptr, 'c'},
    option{"mode", required_argument, nullptr, 'm'},
    option{"addr_format", required_argument, nullptr, 'a'},
    option{"domain", required_argument, nullptr, 'd'},
    option{"fabric", required_argument, nullptr, 'f'},
    option{"node", required_argument, nullptr, 'n'},
    option{"src_addr", required_argument, nullptr, 's'},
    option{"port", required_argument, nullptr, 'P'},
    option{"verbose", no_argument, nullptr, 'v'},
    option{"info", required_argument, nullptr, 'i'},
    option{"list", no_argument, nullptr, 'l'},
    option{"env", no_argument, nullptr, 'e'},
    option{"getenv", required_argument, nullptr, 'g'},
    option{"version", no_argument, nullptr, kVersionOption},
    option{"help", no_argument, nullptr, 'h'},
    option{},
};

enum class Listing : uint8_t { kSummary, kAttributes, kProviders, kVariables, kVersions, kUsage };

struct Query {
  Listing listing = Listing::kSummary;
  std::string containing;
  bool filtered = false;
  std::string provider, domain, fabric, node, source, port;
  uint64_t caps = 0;
  uint64_t mode = ~uint64_t{0};
  fi_ep_type type = FI_EP_UNSPEC;
  uint32_t address_format = FI_FORMAT_UNSPEC;
};

void apply_filter(Query& query, int letter, const char* value) {
  query.filtered = true;
  switch (letter) {
    case 'p': query.provider = value; break;
    case 't': query.type = parse_endpoint_type(value); break;
    case 'c': query.caps = parse_capabilities(value); break;
    case 'm': query.mode = parse_modes(value); break;
    case 'a': query.address_format = parse_address_format(value); break;
    case 'd': query.domain = value; break;
    case 'f': query.fabric = value; break;
    case 'n': query.node = value; break;
    case 's': query.source = value; break;
    case 'P': query.port = value; break;
    default: fail(FI_EINVAL, "see 'fi_info --help'");
  }
}

Query parse(int argc, char** argv) {
  Query query;
  for (int letter = 0; (letter = getopt_long(argc, argv, "p:t:c:m:a:d:f:n:s:P:vi:leg:h", kLongOptions.data(),
                                             nullptr)) != -1;) {
    if (letter == 'i' || letter == 'g') query.containing = optarg;
    switch (letter) {
      case 'v':
        if (query.listing == Listing::kSummary) query.listing = Listing::kAttributes;
        break;
      case 'i': query.listing = Listing::kAttributes; break;
      case 'l': query.listing = Listing::kProviders; break;
      case 'e':
      case 'g': query.listing = Listing::kVariables; break;
      case 'h': query.listing = Listing::kUsage; break;
      case kVersionOption: query.listing = Listing::kVersions; break;
      default: apply_filter(query, letter, optarg);
    }
  }
  if (optind < argc) fail(FI_EINVAL, "unexpected argument '{}'; see 'fi_info --help'", argv[optind]);
  if (!query.node.empty() && !query.source.empty()) fail(FI_EINVAL, "give --node or --src_addr, not both");
  return query;
}

Discovery ask(const Query& query) {
  const Info hints = hints_for_provider(query.provider);
  hints->caps = query.caps;
  hints->mode = hints->domain_attr->mode = query.mode;
  hints->addr_format = query.address_format;
  hints->ep_attr->type = query.type;
  hints->domain_attr->name = info_string(query.domain);
  hints->fabric_attr->name = info_string(query.fabric);

  const bool local = !query.source.empty();
  const uint64_t flags =
      (local ? FI_SOURCE : 0) | (query.listing == Listing::kProviders ? FI_PROV_ATTR_ONLY : 0);
  return discover_all(query.filtered ? hints.get() : nullptr, local ? query.source : query.node, query.port,
                      flags);
}

std::string version_text(uint32_t version) {
  return fmt::format("{}.{}", FI_MAJOR(version), FI_MINOR(version));
}

// Returns whether the entry passed the query's text filter.
bool print_entry(const fi_info& entry, const Query& query) {
  const fi_fabric_attr& fabric = *entry.fabric_attr;
  if (query.listing == Listing::kProviders) {
    fmt::print("{}:\n    version: {}\n", fabric.prov_name, version_text(fabric.prov_version));
  } else if (query.listing == Listing::kAttributes) {
    const char* attributes = fi_tostr(&entry, FI_TYPE_INFO);
    if (!mentions(attributes, query.containing)) return false;
    fmt::print("---\n{}", attributes);
  } else {
    fmt::print("provider: {}\n    fabric: {}\n    domain: {}\n    version: {}\n", fabric.prov_name,
               fabric.name, entry.domain_attr->name, version_text(fabric.prov_version));
    // fi_tostr reuses its buffer.
    fmt::print("    type: {}\n", fi_tostr(&entry.ep_attr->type, FI_TYPE_EP_TYPE));
    fmt::print("    protocol: {}\n", fi_tostr(&entry.ep_attr->protocol, FI_TYPE_PROTOCOL));
  }
  return true;
}

// Like libfabric's tool, this exits with fi_getinfo's error code.
int print_entries(const Query& query) {
  const Discovery found = ask(query);
  if (!found.entries) {
    fmt::print(stderr, "fi_getinfo: {} ({}){}\n", -found.error, fi_strerror(found.error),
               found.explanation());
    return found.error <= UINT8_MAX ? found.error : EXIT_FAILURE;
  }
  bool printed = false;
  for (const fi_info* entry = found.entries.get(); entry != nullptr; entry = entry->next) {
    printed |= print_entry(*entry, query);
  }
  if (!printed) fail(FI_ENODATA, "no entry contains '{}'", query.containing);
  return EXIT_SUCCESS;
}

const char* type_text(fi_param_type type) {
  switch (type) {
    case FI_PARAM_STRING: return "String";
    case FI_PARAM_INT: return "Integer";
    case FI_PARAM_BOOL: return "Boolean (0/1, on/off, true/false, yes/no)";
    case FI_PARAM_SIZE_T: return "size_t";
  }
  return "Unknown";
}

void print_variables(const std::string& containing) {
  fi_param* first = nullptr;
  int count = 0;
  require(fi_getparams(&first, &count), "fi_getparams");
  const std::unique_ptr<fi_param, decltype(&fi_freeparams)> owner(first, &fi_freeparams);

  bool printed = false;
  for (const fi_param& variable : std::span(first, static_cast<size_t>(count))) {
    if (!mentions(variable.name, containing)) continue;
    fmt::print("# {}: {}\n# {}\n", variable.name, type_text(variable.type), variable.help_string);
    if (variable.value != nullptr) {
      const char* quote = std::string_view(variable.value).find(' ') == std::string_view::npos ? "" : "\"";
      fmt::print("{}={}{}{}\n", variable.name, quote, variable.value, quote);
    }
    fmt::print("\n");
    printed = true;
  }
  if (!printed) fail(FI_ENODATA, "no variable's name contains '{}'", containing);
}

int run(const Query& query) {
  switch (query.listing) {
    case Listing::kUsage: std::fputs(kUsage, stdout); break;
    case Listing::kVariables: print_variables(query.containing); break;
    case Listing::kVersions:
      fmt::print("fi_info: Weft {}\n", WEFT_VERSION);
      fmt::print("libfabric: {}\n", fi_tostr("", FI_TYPE_VERSION));
      fmt::print("libfabric api: {}\n", version_text(fi_version()));
      break;
    default: return print_entries(query);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run_program("fi_info",
                                  [&] { return weft::tools::run(weft::tools::parse(argc, argv)); });
}
