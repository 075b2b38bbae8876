#include "network.h"

#include <vector>

#include "direct_reads.h"
#include "engine/wire/frames.h"
#include "transport/stream/frame_parser.h"
#include "verdict.h"

namespace weft::simulation {

using Windows = std::map<uint64_t, MutableBytes>;

// A direct write that the device has not carried out yet.
struct PendingPush {
  // It must land before the stream is read beyond this.
  uint64_t position;
  uint64_t key;
  size_t offset;
  Bytes data;
};

// One direction. Positions count bytes from the start: read <= arrived <= written().
struct Flow {
  [[nodiscard]] uint64_t written() const { return read + bytes.size(); }

  void land_pushes(uint64_t until) {
    for (; !pushes.empty() && pushes.front().position <= until; pushes.pop_front()) {
      const PendingPush& push = pushes.front();
      const auto window = windows.find(push.key);
      if (window == windows.end()) return cut_at(push.position);
      require(push.offset + push.data.size() <= window->second.size(), "a push runs past its window");
      copy_bytes(window->second.data() + push.offset, push.data);
    }
  }

  // A device that refuses a push takes nothing that follows it.
  void cut_at(uint64_t position) {
    end = std::min(position, end.value_or(position));
    arrived = std::min(arrived, *end);
    pushes.clear();
    cut = true;
  }

  ByteQueue bytes;
  uint64_t read = 0;
  uint64_t arrived = 0;
  // Set when the writer has gone: nothing beyond it will arrive.
  std::optional<uint64_t> end;
  bool cut = false;
  std::deque<PendingPush> pushes;
  // What the reader has exposed.
  Windows windows;
  // What the writer lets it read.
  Readable readable;
};

struct Pipe {
  const LinkTraits& traits;
  // Indexed by the writer: the dialer, then the acceptor.
  std::array<Flow, 2> flows;
  // It breaks once this many bytes have been written, in both directions together.
  uint64_t fuse = UINT64_MAX;
  bool broken = false;
};

namespace {

// It does not wait before it reads directly, so that no clock decides anything.
constexpr LinkTraits kHastyShmTraits = [] {
  LinkTraits traits = kShmTraits;
  traits.read_directly_after = {};
  return traits;
}();

// Its sessions run out of credit all the time, and pull in many pieces.
constexpr LinkTraits stingy(LinkTraits traits) {
  traits.first_credit = 2000;
  traits.first_pull = 3001;
  return traits;
}
constexpr LinkTraits kStingyShmTraits = stingy(kHastyShmTraits);
constexpr LinkTraits kStingyTcpTraits = stingy(kTcpTraits);

constexpr int kDialer = 0;
constexpr int kAcceptor = 1;

class SimulatedExposure final : public Exposure {
 public:
  SimulatedExposure(std::shared_ptr<Windows> windows, uint64_t key, MutableBytes buffer)
      : Exposure({0, key}), windows_(std::move(windows)) {
    windows_->emplace(key, buffer);
  }
  ~SimulatedExposure() override { windows_->erase(window().key); }

 private:
  std::shared_ptr<Windows> windows_;
};

// Always active. Its poll() says "worked" while it has anything left to do, even if it only dawdles, so a
// round in which nobody works means that the whole network is at rest.
class SimulatedLink final : public Link {
 public:
  SimulatedLink(Network& network, Poller& poller, std::shared_ptr<Pipe> pipe, int side, const Address& peer)
      : Link(poller, pipe->traits),
        network_(network),
        dice_(network.dice),
        pipe_(std::move(pipe)),
        out_(pipe_->flows[side]),
        in_(pipe_->flows[1 - side]),
        reads_(dice_, {pipe_, &out_.readable}, in_.readable, out_.read),
        peer_(peer),
        connected_(side == kAcceptor),
        capacity_(dice_.pick({1, 300, 20'000, 1'000'000})),
        fickleness_(dice_.pick({3, 20, SIZE_MAX})),
        sloth_(dice_.pick({1, 1, 2, 8})),
        knocks_left_(dice_.up_to(20)) {
    activate();
  }
  ~SimulatedLink() override {
    hang_up();
    in_.windows.clear();
  }

  void sever() {
    hang_up();
    severed_ = true;
  }

  // Each direction loses some of what has not been read, and either end may be slow to find out.
  void reset() {
    if (!traits().resumable || !connected_ || std::exchange(pipe_->broken, true)) return;
    trace("a connection breaks");
    for (Flow& flow : pipe_->flows) {
      const uint64_t end = flow.read + dice_.up_to(flow.end.value_or(flow.written()) - flow.read);
      // A push may be lost although all before it arrives.
      if (end != 0) flow.land_pushes(end - dice_.below(2));
      flow.cut_at(end);
    }
  }

  bool send(Bytes header, Bytes payload, bool /*more*/) override {
    require(!finishing_, "a frame was sent after finish()");
    require(!header.empty() && header.size() % 8 == 0 && header.size() <= kMaxHeader &&
                payload.size() <= traits().max_payload,
            "a frame has a header of {} bytes and a payload of {}", header.size(), payload.size());
    if (refuses()) return false;
    if (resume::kind_of(header) == resume::Kind::kOpen) header = spare_successor(header);
    const FramePrefix prefix{static_cast<uint32_t>(header.size()), static_cast<uint32_t>(payload.size())};
    out_.bytes.reserve(sizeof prefix + header.size() + payload.size());
    for (const Bytes part : {bytes_of(prefix), header, payload}) out_.bytes.append(part);
    if (out_.written() + in_.written() >= pipe_->fuse) reset();
    if (!traits().sent_means_transmitted) return true;
    out_.arrived = out_.written();
    reads_.note_frame(header, out_.written());
    return true;
  }

  void finish() override { finishing_ = true; }

  std::unique_ptr<Exposure> expose(MutableBytes buffer) override {
    if (traits().direct_from == SIZE_MAX || dice_.one_in(8)) return nullptr;
    return std::make_unique<SimulatedExposure>(std::shared_ptr<Windows>(pipe_, &in_.windows),
                                               static_cast<uint32_t>(dice_.next()), buffer);
  }

  Push push(Window window, size_t offset, Bytes data) override {
    if (refuses()) return Push::kNoRoom;
    if (dice_.one_in(8)) return Push::kImpossible;
    if (!traits().pushes_by_device && !out_.windows.contains(window.key)) return Push::kImpossible;
    if (!out_.cut) out_.pushes.push_back({out_.written(), window.key, offset, data});
    if (!traits().pushes_by_device) settle_pushes();
    // A fuse counts only the stream, so it would seldom blow under a push.
    if (network_.frail_one_in != SIZE_MAX && dice_.one_in(3)) reset();
    return Push::kTaken;
  }

  DirectReads* direct_reads() noexcept override { return traits().within_host ? &reads_ : nullptr; }

  void settle_pushes() noexcept override { out_.land_pushes(UINT64_MAX); }

 private:
  // Delivers frames one by one as tcp does, or in runs as shm does.
  struct Sink {
    std::byte* place_for(Bytes header, size_t size) {
      return in_runs ? nullptr : link.user().place_for(header, size);
    }
    void on_frame(Bytes header, Bytes payload) {
      any = true;
      if (!in_runs) return link.deliver(header, payload);
      const auto keep = [&](Bytes bytes) { return Bytes(copies.emplace_back(bytes.begin(), bytes.end())); };
      run.push_back({keep(header), keep(payload)});
    }
    void finish() {
      if (!run.empty()) link.deliver(run, 0);
      if (any) link.end_batch();
    }

    SimulatedLink& link;
    bool in_runs;
    bool any = false;
    std::vector<std::vector<std::byte>> copies;
    std::vector<Frame> run;
  };

  [[nodiscard]] bool has_room() const {
    return connected_ && (!out_.end || out_.cut) && (out_.bytes.size() < capacity_ || in_.end);
  }

  // An opener that has heard nothing would offer its frames to the successor of the port that it first
  // called. The ledger allows no second delivery, so the successor is made to turn it away.
  Bytes spare_successor(Bytes header) {
    call_ = load<resume::Call>(header.data());
    if (network_.first_called.try_emplace(call_.token, called_).first->second != called_)
      call_.kind = resume::Kind::kResume;
    return bytes_of(call_);
  }

  bool refuses() {
    const bool refused = !has_room() || dice_.one_in(fickleness_);
    blocked_ |= refused;
    return refused;
  }

  // Some of what had not arrived is lost, and so is all that follows a push that never landed.
  void hang_up() {
    if (out_.end) return;
    out_.end = out_.arrived + dice_.up_to(out_.written() - out_.arrived);
    out_.land_pushes(out_.arrived);
    if (!out_.pushes.empty()) out_.cut_at(out_.pushes.front().position);
  }

  void connect() {
    if (const auto port = network_.ports.find(peer_.fingerprint()); port != network_.ports.end()) {
      called_ = port->second->knock(pipe_);
      connected_ = true;
    } else if (knocks_left_-- == 0) {
      fail(FI_ECONNREFUSED, "nobody listens there");
    }
  }

  bool poll() override {
    if (severed_) fail(FI_ECONNABORTED, "this process is dead");
    const uint64_t coming = in_.end.value_or(in_.written()) - in_.arrived;
    const bool may_finish = finishing_ && (out_.arrived == out_.written() || in_.end);
    if (connected_ && coming == 0 && in_.read == in_.arrived && !in_.end && !(blocked_ && has_room()) &&
        !may_finish) {
      return false;
    }
    if (!dice_.one_in(pipe_->broken ? sloth_ * sloth_ * sloth_ : sloth_)) return true;
    if (!connected_) return connect(), true;

    in_.arrived += dice_.one_in(2) ? coming : dice_.up_to(std::min(coming, dice_.pick({16, SIZE_MAX - 1})));
    if (dice_.one_in(2)) take_input();
    if (may_finish || in_.read == in_.end) {
      hang_up();
      end({FI_ECONNRESET, "the link was closed"});
    } else if (blocked_ && has_room() && dice_.one_in(2)) {
      blocked_ = false;
      user().on_room();
    }
    return true;
  }

  bool take_input() override {
    Sink sink{*this, traits().sent_means_transmitted};
    while (!severed_ && in_.read < in_.arrived) {
      in_.land_pushes(in_.read);
      if (in_.read == in_.arrived) break;
      size_t appetite = dice_.one_in(4) ? 1 + dice_.below(40) : SIZE_MAX;
      if (!in_.pushes.empty()) appetite = std::min<size_t>(appetite, in_.pushes.front().position - in_.read);
      const Bytes ready = in_.bytes.bytes().first(std::min<size_t>(in_.arrived - in_.read, appetite));
      size_t size = 0;
      for (const iovec& piece : parser_.room(sink)) {
        const Bytes part = ready.subspan(size, std::min(piece.iov_len, ready.size() - size));
        copy_bytes(static_cast<std::byte*>(piece.iov_base), part);
        size += part.size();
      }
      in_.bytes.consume(size);
      in_.read += size;
      parser_.parse(size, sink);
    }
    sink.finish();
    return sink.any;
  }

  Network& network_;
  Dice& dice_;
  std::shared_ptr<Pipe> pipe_;
  Flow& out_;
  Flow& in_;
  SimulatedReads reads_;
  Address peer_;
  FrameParser parser_{FrameParser::Start::kFrame};
  bool connected_;
  uint64_t called_ = 0;
  resume::Call call_;
  bool blocked_ = false;
  bool finishing_ = false;
  bool severed_ = false;
  const size_t capacity_;
  // One send in so many is refused although there is room, and one poll in so many does something.
  const size_t fickleness_;
  const size_t sloth_;
  size_t knocks_left_;
};

std::unique_ptr<Link> connect(Network& network, Poller& poller, const Address& from, const Address& peer) {
  const LinkTraits* traits = Dice(network.salt + peer.fingerprint() + from.fingerprint())
                                 .pick<const LinkTraits*>({&kHastyShmTraits, &kStingyShmTraits, &kTcpTraits,
                                                           &kStingyTcpTraits, &kUdpTraits, &kVerbsTraits});
  const auto pipe = std::make_shared<Pipe>(Pipe{*traits});
  if (network.dice.one_in(network.frail_one_in))
    pipe->fuse = network.dice.below(network.dice.pick({300, 3000, 1'000'000}));
  return std::make_unique<SimulatedLink>(network, poller, pipe, kDialer, peer);
}

}  // namespace

SimulatedPort::SimulatedPort(Network& network, Poller& poller, const Address& address)
    : Task(poller), network_(network), address_(address) {
  network_.ports.emplace(address.fingerprint(), this);
  activate();
}

SimulatedPort::~SimulatedPort() { stop_listening(); }

void SimulatedPort::stop_listening() {
  network_.ports.erase(address_.fingerprint());
  for (const auto& pipe : std::exchange(backlog_, {})) pipe->flows[kAcceptor].end = 0;
}

void SimulatedPort::sever() {
  *severed_ = true;
  stop_listening();
  for (Task& task : poller().tasks()) {
    if (auto* link = dynamic_cast<SimulatedLink*>(&task)) link->sever();
  }
}

void SimulatedPort::accept_waiting() noexcept {
  if (acceptors_.empty()) return;
  constexpr size_t kLaneAt = sizeof(FramePrefix) + offsetof(wire::BaseHeader, lane);
  const auto has_spoken = [](const std::shared_ptr<Pipe>& pipe) {
    return !pipe->flows[kDialer].bytes.empty() || pipe->flows[kDialer].end;
  };
  for (auto next = backlog_.begin(); (next = std::ranges::find_if(backlog_, has_spoken)) != backlog_.end();) {
    const std::shared_ptr<Pipe> pipe = *next;
    backlog_.erase(next);
    const Bytes first = pipe->flows[kDialer].bytes.bytes();
    const size_t lane = first.empty() ? 0 : static_cast<size_t>(first[kLaneAt]);
    acceptors_[lane < acceptors_.size() ? lane : 0]->on_link(
        std::make_unique<SimulatedLink>(network_, poller(), pipe, kAcceptor, Address()));
  }
}

bool SimulatedPort::poll() {
  if (backlog_.empty()) return false;
  if (network_.dice.one_in(4)) accept_waiting();
  return true;
}

std::unique_ptr<Link> SimulatedPort::dial(Poller& poller, const Address& peer,
                                          Clock::duration /*grace*/) const {
  return connect(network_, poller, address_, peer);
}

resume::Options SimulatedPort::resume_options(uint8_t lane) const {
  using namespace std::chrono_literals;
  const auto redial = [&network = network_, from = address_, severed = severed_](
                          Poller& poller, const Address& peer, Clock::duration /*grace*/) {
    if (*severed) fail(FI_EIO, "this process is dead");
    return connect(network, poller, from, peer);
  };
  return {redial, &kTcpTraits, address_, lane, {.silence = 5min, .connection_silence = 30s, .greeting = 10s}};
}

void SimulatedPort::break_a_connection() {
  if (network_.dice.one_in(3))
    return acceptors_[network_.dice.below(acceptors_.size())]->on_lack_of_descriptors();
  std::vector<SimulatedLink*> links;
  for (Task& task : poller().tasks()) {
    if (auto* link = dynamic_cast<SimulatedLink*>(&task)) links.push_back(link);
  }
  if (!links.empty()) links[network_.dice.below(links.size())]->reset();
}

}  // namespace weft::simulation
