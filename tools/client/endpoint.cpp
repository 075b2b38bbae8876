#include "client/endpoint.h"

#include <rdma/fi_cm.h>

#include <cstdlib>
#include <utility>

namespace weft::tools {
namespace {

constexpr size_t kLongestName = 256;
constexpr uint64_t kRegionKey = 1;
constexpr Seconds kQuietBeforeSuspicion{0.2};

}  // namespace

Endpoint::Endpoint(Info info, Capacity capacity, Line& line)
    : line_(line),
      info_(std::move(info)),
      buffer_size_(capacity.bytes),
      buffer_(allocate_pages(capacity.bytes)),
      contexts_(capacity.operations) {
  const bool connected = info_->ep_attr->type == FI_EP_MSG;
  fabric_ = open_handle<fid_fabric>("fi_fabric",
                                    [&](auto out) { return fi_fabric(info_->fabric_attr, out, nullptr); });
  if (connected || (info_->caps & FI_COLLECTIVE) != 0) {
    fi_eq_attr attr{};
    events_ = open_handle<fid_eq>("fi_eq_open",
                                  [&](auto out) { return fi_eq_open(fabric_.get(), &attr, out, nullptr); });
  }
  domain_ = open_handle<fid_domain>(
      "fi_domain", [&](auto out) { return fi_domain(fabric_.get(), info_.get(), out, nullptr); });

  fi_cq_attr queue{};
  queue.format = FI_CQ_FORMAT_TAGGED;
  completions_ = open_handle<fid_cq>(
      "fi_cq_open", [&](auto out) { return fi_cq_open(domain_.get(), &queue, out, nullptr); });
  if (connected) return;

  fi_av_attr table{};
  table.type = FI_AV_TABLE;
  addresses_ = open_handle<fid_av>("fi_av_open",
                                   [&](auto out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  open_endpoint(*info_);
}

Endpoint::~Endpoint() {
  // A region outlives the endpoint, whose posted receives may name it, unless it is bound to it.
  if (has_mr_mode(FI_MR_ENDPOINT)) region_.reset();
}

void Endpoint::open_endpoint(fi_info& info) {
  endpoint_ = open_handle<fid_ep>("fi_endpoint",
                                  [&](auto out) { return fi_endpoint(domain_.get(), &info, out, nullptr); });
  if (addresses_) require(fi_ep_bind(get(), &addresses_->fid, 0), "fi_ep_bind");
  if (events_) require(fi_ep_bind(get(), &events_->fid, 0), "fi_ep_bind");
  require(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  require(fi_enable(get()), "fi_enable");
  register_buffer();
}

void Endpoint::register_buffer() {
  const bool one_sided = (info_->caps & (FI_RMA | FI_ATOMIC)) != 0;
  if (!one_sided && !has_mr_mode(FI_MR_LOCAL)) return;

  const uint64_t access =
      FI_SEND | FI_RECV | (one_sided ? FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE : 0);
  region_ = open_handle<fid_mr>("fi_mr_reg", [&](auto out) {
    return fi_mr_reg(domain_.get(), buffer(), buffer_size_, access, 0, kRegionKey, 0, out, nullptr);
  });
  if (has_mr_mode(FI_MR_ENDPOINT)) {
    require(fi_mr_bind(region_.get(), &endpoint_->fid, 0), "fi_mr_bind");
    require(fi_mr_enable(region_.get()), "fi_mr_enable");
  }
  descriptor_ = fi_mr_desc(region_.get());
}

std::string Endpoint::name_of(fid* object) {
  std::string name(kLongestName, '\0');
  size_t size = name.size();
  require(fi_getname(object, name.data(), &size), "fi_getname");
  name.resize(size);
  return name;
}

fi_addr_t Endpoint::insert(const std::string& name) {
  // The call takes no length, so a name of an unexpected format must not end early.
  const std::string padded = name + std::string(kLongestName, '\0');
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses(), padded.data(), 1, &address, 0, nullptr);
  require(inserted, "fi_av_insert");
  if (inserted != 1) fail(FI_EINVAL, "fi_av_insert refused the other side's address");
  return address;
}

void Endpoint::connect(Side side) {
  if (addresses_) {
    // The members of a collective group must number each other alike: the client, then the server.
    const bool in_group = (info_->caps & FI_COLLECTIVE) != 0;
    if (in_group && side == Side::kClient) insert(name());
    peer_ = insert(line_.trade_text(name()));
    if (in_group && side == Side::kServer) insert(name());
  } else if (side == Side::kServer) {
    accept_connection();
  } else {
    request_connection();
  }
  peer_window_ = line_.trade(Window{
      .address = has_mr_mode(FI_MR_VIRT_ADDR) ? reinterpret_cast<uintptr_t>(buffer()) : 0,
      .key = region_ ? fi_mr_key(region_.get()) : 0,
  });
}

void Endpoint::accept_connection() {
  listener_ = open_handle<fid_pep>(
      "fi_passive_ep", [&](auto out) { return fi_passive_ep(fabric_.get(), info_.get(), out, nullptr); });
  require(fi_pep_bind(listener_.get(), &events_->fid, 0), "fi_pep_bind");
  require(fi_listen(listener_.get()), "fi_listen");
  line_.send_text(name_of(&listener_->fid));

  const Info request = await_event(FI_CONNREQ);
  open_endpoint(*request);
  require(fi_accept(get(), nullptr, 0), "fi_accept");
  await_event(FI_CONNECTED);
}

void Endpoint::request_connection() {
  const std::string server = line_.receive_text();
  // RDMA providers pick their route when the endpoint is opened. fi_freeinfo frees the copy.
  info_->dest_addr = std::calloc(1, server.size() + kLongestName);
  if (info_->dest_addr == nullptr) fail(FI_ENOMEM, "no memory for an address");
  info_->dest_addrlen = server.copy(static_cast<char*>(info_->dest_addr), server.size());
  open_endpoint(*info_);
  require(fi_connect(get(), info_->dest_addr, nullptr, 0), "fi_connect");
  await_event(FI_CONNECTED);
}

Info Endpoint::await_event(uint32_t kind) {
  for (watchdog_.progressed = true;; check_watchdog()) {
    // The longer of the two kinds of entry. A connection request has its fi_info in place of the context.
    fi_eq_entry entry{};
    static_assert(offsetof(fi_eq_entry, context) == offsetof(fi_eq_cm_entry, info));
    uint32_t got = 0;
    const ssize_t result = fi_eq_read(events_.get(), &got, &entry, sizeof entry, 0);
    if (result == -FI_EAVAIL) {
      fi_eq_err_entry error{};
      require(fi_eq_readerr(events_.get(), &error, 0), "fi_eq_readerr");
      fail(error.err, "connecting or joining failed: {}", fi_strerror(error.err));
    }
    if (result != -FI_EAGAIN) {
      require(result, "fi_eq_read");
      if (got != kind) fail(FI_EOTHER, "event {} came where {} was due", got, kind);
      return Info(kind == FI_CONNREQ ? static_cast<fi_info*>(entry.context) : nullptr);
    }
    if (kind == FI_JOIN_COMPLETE) poll();
  }
}

void Endpoint::check_watchdog() {
  const auto now = Clock::now();
  if (std::exchange(watchdog_.progressed, false)) watchdog_.quiet_since = now;
  const Seconds quiet = now - watchdog_.quiet_since;
  if (quiet < kQuietBeforeSuspicion) return;
  if (line_.hung_up()) throw HangUp();
  if (quiet > line_.patience()) {
    fail(FI_ETIMEDOUT, "nothing completed for {:g} s, though the other side is running",
         line_.patience().count());
  }
}

void Endpoint::fail_completion(ssize_t result) {
  if (result != -FI_EAVAIL)
    fail(static_cast<int>(-result), "fi_cq_read: {}", fi_strerror(static_cast<int>(-result)));
  fi_cq_err_entry entry{};
  require(fi_cq_readerr(completions_.get(), &entry, 0), "fi_cq_readerr");
  std::array<char, kLongestName> text{};
  const char* detail =
      fi_cq_strerror(completions_.get(), entry.prov_errno, entry.err_data, text.data(), text.size());
  fail(entry.err, "an operation failed: {} ({})", fi_strerror(entry.err),
       detail != nullptr ? detail : "no detail");
}

}  // namespace weft::tools
