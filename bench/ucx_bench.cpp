// weft bench's tagged patterns through UCX, as a contender for bench/compare.
//
//   ucx_bench UCX_TLS RUN_MS latency|stream|posted BYTES...
//
// Prints the seconds a message takes, a line for each size.
#include <ucp/api/ucp.h>

#include <cstring>
#include <memory>
#include <vector>

#include "bench/patterns.h"
#include "client/arguments/sizes.h"
#include "client/process/child.h"
#include "client/process/processors.h"
#include "client/process/program.h"

namespace weft::tools {
namespace {

constexpr uint32_t kQueueDepth = 1000;

void require(ucs_status_t status, const char* call) {
  if (status != UCS_OK) fail(FI_EOTHER, "{}: status {}", call, static_cast<int>(status));
}

class UcxMessages {
 public:
  UcxMessages(Line& line, size_t bytes) : buffer_(allocate_pages(bytes)) {
    const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context = nullptr;
    require(ucp_init(&features, nullptr, &context), "ucp_init");
    context_.reset(context);

    const ucp_worker_params_t defaults{};
    ucp_worker_h worker = nullptr;
    require(ucp_worker_create(context, &defaults, &worker), "ucp_worker_create");
    worker_.reset(worker);

    ucp_address_t* address = nullptr;
    size_t length = 0;
    require(ucp_worker_get_address(worker, &address, &length), "ucp_worker_get_address");
    const std::string theirs = line.trade_text({reinterpret_cast<const char*>(address), length});
    ucp_worker_release_address(worker, address);

    const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                               .address = reinterpret_cast<const ucp_address_t*>(theirs.data())};
    require(ucp_ep_create(worker, &peer, &peer_), "ucp_ep_create");
  }

  [[nodiscard]] std::byte* buffer() const { return buffer_.get(); }
  void fill(Extent extent, size_t seed) const { fill_payload({buffer() + extent.offset, extent.size}, seed); }
  void verify(Extent extent) const { verify_payload({buffer() + extent.offset, extent.size}); }

  void send(Extent extent, uint64_t tag) {
    keep(ucp_tag_send_nbx(peer_, buffer() + extent.offset, extent.size, tag, &plain_));
  }

  // The full mask is UCX's fast path: only with it does UCX hash its receives.
  void expect(Extent extent, uint64_t tag) {
    keep(ucp_tag_recv_nbx(worker_.get(), buffer() + extent.offset, extent.size, tag, ~uint64_t{0}, &plain_));
  }

  void drain() {
    for (void* request : pending_) {
      ucs_status_t status = UCS_OK;
      while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) serve();
      ucp_request_free(request);
      require(status, "a transfer");
    }
    pending_.clear();
  }

  void serve() { ucp_worker_progress(worker_.get()); }

 private:
  void keep(void* request) {
    if (UCS_PTR_IS_ERR(request)) require(UCS_PTR_STATUS(request), "posting a transfer");
    if (request != nullptr) pending_.push_back(request);
  }

  Pages buffer_;
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, &ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, &ucp_worker_destroy};
  ucp_ep_h peer_ = nullptr;  // ends with the worker
  ucp_request_param_t plain_{};
  std::vector<void*> pending_;
};

Pattern parse_pattern(std::string_view name) {
  const auto* found = std::find(kPatternNames.begin(), kPatternNames.end(), name);
  if (found == kPatternNames.end()) fail(FI_EINVAL, "unknown pattern '{}'", name);
  return static_cast<Pattern>(found - kPatternNames.begin());
}

int run(std::span<char*> arguments) {
  if (arguments.size() < 4) fail(FI_EINVAL, "usage: ucx_bench UCX_TLS RUN_MS latency|stream|posted BYTES...");
  setenv("UCX_TLS", arguments[0], 1);
  const Seconds run_length(std::stod(arguments[1]) / 1000);
  std::vector<Point> points;
  size_t largest = 0;
  for (const char* size : arguments.subspan(3)) {
    points.push_back({parse_size(size), kQueueDepth, parse_pattern(arguments[2])});
    largest = std::max(largest, points.back().bytes);
  }

  const Processors processors = Processors::first_allowed();
  const auto run_side = [&](Line& line, Side side) {
    pin_to({side == Side::kClient ? processors.client : processors.server});
    UcxMessages messages(line, buffer_size_for(largest));
    Timer timer(line, side, run_length);
    for (const Point& point : points) {
      const double seconds = TwoSidedPatterns(messages, timer, point).measure();
      if (side == Side::kClient) fmt::print("{}\n", seconds);
    }
  };
  Child server([&](Line& line) { run_side(line, Side::kServer); });
  run_side(server.line(), Side::kClient);
  return server.finish().well() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run_program("ucx_bench", [&] { return weft::tools::run({argv + 1, argv + argc}); });
}
