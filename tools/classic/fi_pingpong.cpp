// fi_pingpong: bounces messages between a server and a client, and reports the time they take.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "client/arguments/constant_names.h"
#include "client/arguments/sizes.h"
#include "client/control/meeting.h"
#include "client/messages.h"
#include "client/offer.h"
#include "client/process/program.h"

namespace weft::tools {
namespace {

constexpr const char* kUsage = R"(Usage:
  fi_pingpong [OPTIONS]         start the server
  fi_pingpong [OPTIONS] SERVER  connect to it

Give both sides the same -p, -e, -m, -I, -S and -c.

Options:
  -p PROVIDER  provider (default: the first that fits)
  -e TYPE      endpoint type: dgram, rdm or msg (default: dgram)
  -m MODE      msg or tagged (default: msg)
  -d DOMAIN    domain, usually an interface or device
  -s ADDRESS   local address of the endpoint
  -6           use IPv6
  -I COUNT     round trips for each size (default: 10)
  -S SIZE      one size, such as 4096 or 64k, or 'all' (default: six from 64 to 1m)
  -c           check the data that arrives
  -B PORT      this side's control port (default: 47592 on the server, any on the client)
  -P PORT      the server's control port (default: 47592)
  -v           say what is being done
  -h           print this text
)";

constexpr std::array kLongOptions{option{"help", no_argument, nullptr, 'h'}, option{}};
constexpr uint16_t kControlPort = 47592;
constexpr size_t kKibi = 1024;

struct Options {
  Request request;
  std::string server;
  uint16_t own_port = 0;
  uint16_t server_port = kControlPort;
  int family = AF_UNSPEC;
  unsigned iterations = 10;
  std::vector<size_t> sizes{64, 256, kKibi, 4 * kKibi, 64 * kKibi, kKibi* kKibi};
  bool check = false;
  bool verbose = false;
  bool help = false;
};

template <class Number>
Number parse_positive(int letter, std::string_view text) {
  const Number number = parse_integer<Number>(text).value_or(0);
  if (number == 0) {
    fail(FI_EINVAL, "-{:c} takes a number from 1 to {}, not '{}'", letter, std::numeric_limits<Number>::max(),
         text);
  }
  return number;
}

// 0, 1, 2, 3, 4, 6, 8, 12 and so on to 6m.
std::vector<size_t> all_sizes() {
  std::vector<size_t> sizes{0, 1};
  for (size_t size = 2; size <= 4 * kKibi * kKibi; size *= 2)
    sizes.insert(sizes.end(), {size, size + size / 2});
  return sizes;
}

uint64_t parse_mode(std::string_view mode) {
  if (mode != "msg" && mode != "tagged") fail(FI_EINVAL, "-m takes msg or tagged, not '{}'", mode);
  return mode == "msg" ? FI_MSG : FI_TAGGED;
}

Options parse(int argc, char** argv) {
  Options options;
  options.request.type = FI_EP_DGRAM;
  options.request.caps = FI_MSG;
  for (int letter = 0;
       (letter = getopt_long(argc, argv, "p:e:m:d:s:6I:S:cB:P:vh", kLongOptions.data(), nullptr)) != -1;) {
    switch (letter) {
      case 'p': options.request.provider = optarg; break;
      case 'e': options.request.type = parse_endpoint_type(optarg); break;
      case 'm': options.request.caps = parse_mode(optarg); break;
      case 'd': options.request.domain = optarg; break;
      case 's': options.request.source = optarg; break;
      case '6': options.family = AF_INET6; break;
      case 'I': options.iterations = parse_positive<unsigned>(letter, optarg); break;
      case 'S':
        options.sizes = optarg == std::string_view("all") ? all_sizes() : std::vector{parse_size(optarg)};
        break;
      case 'c': options.check = true; break;
      case 'B': options.own_port = parse_positive<uint16_t>(letter, optarg); break;
      case 'P': options.server_port = parse_positive<uint16_t>(letter, optarg); break;
      case 'v': options.verbose = true; break;
      case 'h': options.help = true; break;
      default: fail(FI_EINVAL, "see 'fi_pingpong -h'");
    }
  }
  if (optind < argc) options.server = argv[optind++];
  if (optind < argc) fail(FI_EINVAL, "unexpected argument '{}'; see 'fi_pingpong -h'", argv[optind]);
  if (options.family == AF_INET6) options.request.address_format = FI_SOCKADDR_IN6;
  return options;
}

Line open_line(const Options& options) {
  const int family = options.family == AF_INET6 ? AF_INET6 : AF_INET;
  if (!options.server.empty())
    return Line::connect(options.server, options.server_port, family, options.own_port);
  Listener listener({}, options.own_port != 0 ? options.own_port : kControlPort, family);
  if (options.verbose) fmt::print(stderr, "waiting for a client on port {}\n", listener.port());
  return listener.accept();
}

// Sides that disagree would wait for each other in vain.
void agree_on_test(Line& line, const Options& options, const fi_info& offer) {
  const std::string mine =
      fmt::format("-p {} -e {} -m {} -I {} -S {}{}", offer.fabric_attr->prov_name,
                  fi_tostr(&offer.ep_attr->type, FI_TYPE_EP_TYPE),
                  options.request.caps == FI_MSG ? "msg" : "tagged", options.iterations,
                  options.sizes.size() == 1 ? std::to_string(options.sizes[0])
                                            : fmt::format("({} sizes)", options.sizes.size()),
                  options.check ? " -c" : "");
  const std::string theirs = line.trade_text(mine);
  if (theirs != mine) fail(FI_EINVAL, "this side runs '{}' but the other '{}'", mine, theirs);
  if (options.verbose) fmt::print(stderr, "running '{}' on {}\n", mine, offer.domain_attr->name);
}

// The sizes that both sides' endpoints can carry.
std::vector<size_t> usable_sizes(Line& line, std::vector<size_t> sizes, const fi_info& offer) {
  const size_t limit = std::min(offer.ep_attr->max_msg_size, line.trade(offer.ep_attr->max_msg_size));
  std::erase_if(sizes, [&](size_t size) { return size > limit; });
  if (sizes.empty()) fail(FI_EMSGSIZE, "this endpoint carries at most {} bytes a message", limit);
  return sizes;
}

// At most three digits and a letter: 1.5k, 12m. Counts go by thousands and sizes by 1024.
std::string abbreviated(uint64_t number, uint64_t step) {
  uint64_t unit = 1;
  std::string_view letter;
  for (const std::string_view next : {"k", "m", "g"}) {
    if (number / unit < step) break;
    unit *= step;
    letter = next;
  }
  const uint64_t whole = number / unit;
  const uint64_t tenths = whole < 10 ? number % unit * 10 / unit : 0;
  return tenths != 0 ? fmt::format("{}.{}{}", whole, tenths, letter) : fmt::format("{}{}", whole, letter);
}

void print_row(size_t size, unsigned iterations, Seconds elapsed) {
  const uint64_t transfers = uint64_t{2} * iterations;
  const double microseconds = elapsed.count() * 1e6;
  const std::string count = abbreviated(iterations, 1000);
  fmt::print("{:<8}{:<8}={:<8}{:<8}{:8.2f}s{:10.2f}{:11.2f}{:11.2f}\n", abbreviated(size, kKibi), count,
             count, abbreviated(size * transfers, kKibi), elapsed.count(),
             static_cast<double>(size * transfers) / microseconds,
             microseconds / static_cast<double>(transfers), static_cast<double>(transfers) / microseconds);
  std::fflush(stdout);
}

// Each side posts its receive before the other can send, since a datagram without one may be dropped.
template <class Messages>
Seconds bounce(Messages messages, Line& line, const Options& options, size_t size) {
  constexpr uint64_t kTag = 1;
  const bool server = options.server.empty();
  const Extent outgoing{.offset = 0, .size = size};
  const Extent incoming{.offset = size, .size = size};
  const auto send = [&](size_t trip) {
    if (options.check) fill_payload({messages.buffer(), size}, trip);
    messages.send(outgoing, kTag);
  };
  const auto await = [&](size_t trip) {
    messages.drain();
    if (options.check) verify_payload({messages.buffer() + size, size}, trip);
  };

  if (server) messages.expect(incoming, kTag);
  meet(line, messages);
  const auto start = Clock::now();
  for (size_t trip = 0; trip < options.iterations; ++trip) {
    if (server) await(trip);
    if (!server || trip + 1 < options.iterations) messages.expect(incoming, kTag);
    send(trip);
    if (!server) await(trip);
  }
  messages.drain();
  const Seconds elapsed = Clock::now() - start;
  meet(line, messages);
  return elapsed;
}

int run(const Options& options) {
  if (options.help) {
    std::fputs(kUsage, stdout);
    return EXIT_SUCCESS;
  }
  // A request that nothing can serve should fail now, not once the other side has come.
  require_offer(options.request, Address());

  Line line = open_line(options);
  line.greet("Weft fi_pingpong 1");
  Info offer = require_offer(options.request, line.local_address());
  agree_on_test(line, options, *offer);
  const std::vector<size_t> sizes = usable_sizes(line, options.sizes, *offer);

  Endpoint endpoint(std::move(offer), {.bytes = 2 * sizes.back() + 1, .operations = 2}, line);
  endpoint.connect(options.server.empty() ? Side::kServer : Side::kClient);
  fmt::print("bytes   #sent   #ack     total       time     MB/sec    usec/xfer   Mxfers/sec\n");
  std::fflush(stdout);
  for (const size_t size : sizes) {
    print_row(size, options.iterations,
              options.request.caps == FI_TAGGED ? bounce(TaggedMessages(endpoint), line, options, size)
                                                : bounce(PlainMessages(endpoint), line, options, size));
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run_program("fi_pingpong",
                                  [&] { return weft::tools::run(weft::tools::parse(argc, argv)); });
}
