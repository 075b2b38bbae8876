#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rdma/fi_errno.h>

#include <deque>
#include <numeric>

#include "base/event/poller.h"
#include "transport/resume/replay_log.h"
#include "transport/resume/resuming_port.h"
#include "transport/thresholds.h"

namespace weft::resume {
namespace {

using namespace std::chrono_literals;

class MemoryPort;

// Ports and connections in memory. It counts the frames that it carries, and breaks on cue.
struct MemoryNetwork {
  struct Pipe {
    // Indexed by the writer.
    std::array<std::deque<OwnedFrame>, 2> frames;
    std::array<bool, 2> closed{};
    bool broken = false;
  };

  [[nodiscard]] static Address address_of(int seat) {
    return Address::loopback(AF_INET).with_port(1000 + seat);
  }

  std::array<MemoryPort*, 2> ports{};
  // Says whether the connection breaks in place of carrying its next frame.
  std::function<bool()> breaks = [] { return false; };
  // If not 0, every connection ends with this.
  int outage = 0;
  std::array<bool, 2> stopped{};
  // Whether a push breaks its connection before it has written anything.
  bool loses_pushes = false;
  // Its dialers are refused.
  std::optional<int> behind_nat;
  size_t dials = 0;
  size_t open_ends = 0;
  size_t lone_acknowledgements = 0;
};

class PipeEnd final : public Link {
 public:
  PipeEnd(Poller& poller, MemoryNetwork& network, std::shared_ptr<MemoryNetwork::Pipe> pipe, int side)
      : Link(poller, kTcpTraits), network_(network), pipe_(std::move(pipe)), side_(side) {
    ++network.open_ends;
    activate();
  }
  ~PipeEnd() override {
    PipeEnd::finish();
    --network_.open_ends;
  }

  bool send(Bytes header, Bytes payload, bool more) override {
    blocked_ = !pipe_ || network_.outage != 0;
    if (blocked_) return false;
    EXPECT_FALSE(pipe_->closed[side_]);
    if (kind_of(header) == Kind::kAck && !more) ++network_.lone_acknowledgements;
    pipe_->frames[side_].emplace_back(header, payload);
    return true;
  }
  void finish() override {
    if (pipe_) pipe_->closed[side_] = true;
  }
  std::unique_ptr<Exposure> expose(MutableBytes buffer) override {
    return std::make_unique<Exposure>(Window{reinterpret_cast<uintptr_t>(buffer.data()), 1});
  }
  Push push(Window window, size_t offset, Bytes data) override {
    EXPECT_EQ(window.key, 1);
    pipe_->broken |= network_.loses_pushes;
    if (!pipe_->broken) copy_bytes(reinterpret_cast<std::byte*>(window.address) + offset, data);
    return Push::kTaken;
  }

 private:
  bool poll() override {
    if (network_.outage != 0) fail(network_.outage, "no path");
    if (!pipe_) fail(FI_ECONNREFUSED, "nobody listens");
    if (std::exchange(blocked_, false)) user().on_room();
    return take_input();
  }
  bool take_input() override {
    if (!pipe_) return false;
    bool any = false;
    for (auto& in = pipe_->frames[1 - side_]; !in.empty() && !(pipe_->broken |= network_.breaks());
         any = true) {
      const OwnedFrame frame = std::move(in.front());
      in.pop_front();
      deliver(frame.header(), frame.payload());
    }
    if (any) end_batch();
    if (pipe_->broken || pipe_->closed[1 - side_]) fail(FI_ECONNRESET, "reset");
    return any;
  }

  MemoryNetwork& network_;
  std::shared_ptr<MemoryNetwork::Pipe> pipe_;
  int side_;
  bool blocked_ = false;
};

class MemoryPort final : public Port, private Task {
 public:
  MemoryPort(MemoryNetwork& network, Poller& poller, int seat)
      : Task(poller), network_(network), seat_(seat) {
    network.ports[seat] = this;
    activate();
  }
  ~MemoryPort() override {
    network_.ports[seat_] = nullptr;
    for (const auto& pipe : backlog_) pipe->broken = true;
  }

  static std::unique_ptr<Link> connect(MemoryNetwork& network, Poller& poller, const Address& peer) {
    ++network.dials;
    MemoryPort* const port = network.ports[peer.port() - 1000];
    const bool reached = port != nullptr && network.outage == 0 && network.behind_nat != port->seat_;
    return std::make_unique<PipeEnd>(
        poller, network, reached ? port->backlog_.emplace_back(new MemoryNetwork::Pipe) : nullptr, 0);
  }

  [[nodiscard]] Address address() const override { return MemoryNetwork::address_of(seat_); }
  [[nodiscard]] Poller& own_poller() const override { return poller(); }
  void listen() override {}
  void accept_with(Acceptor& acceptor) override { acceptor_ = &acceptor; }
  void accept_waiting() noexcept override {
    for (auto& pipe : std::exchange(backlog_, {}))
      acceptor_->on_link(std::make_unique<PipeEnd>(poller(), network_, std::move(pipe), 1));
  }
  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration /*grace*/) const override {
    return connect(network_, poller, peer);
  }
  void lack_descriptors() { acceptor_->on_lack_of_descriptors(); }

 private:
  bool poll() override { return accept_waiting(), false; }
  void on_failure(const Failure& /*failure*/) noexcept override {}

  MemoryNetwork& network_;
  int seat_;
  Acceptor* acceptor_ = nullptr;
  std::vector<std::shared_ptr<MemoryNetwork::Pipe>> backlog_;
};

// One end of a session. Its frames carry their numbers.
struct Party final : Acceptor, LinkUser {
  using Header = std::array<uint32_t, 2>;

  Party(MemoryNetwork& network, int seat) : network(network), seat(seat) { open_port(); }

  void open_port() {
    const auto redial = [&net = network](Poller& on, const Address& peer, Clock::duration /*grace*/) {
      return MemoryPort::connect(net, on, peer);
    };
    port.emplace(inner.emplace(network, poller, seat),
                 Options{redial,
                         &kTcpTraits,
                         MemoryNetwork::address_of(seat),
                         0,
                         {.silence = 100ms, .connection_silence = 25ms, .greeting = 100ms}});
    port->accept_with(*this);
  }
  void close_port() {
    port.reset();
    inner.reset();
  }
  void dial() { on_link(port->dial(poller, MemoryNetwork::address_of(1 - seat), {})); }
  void send(uint32_t count) {
    wanted += count;
    on_room();
  }

  void on_link(std::unique_ptr<Link> accepted) override {
    ++links;
    end.reset();
    link = std::move(accepted);
    link->attach(*this);
  }
  void on_frame(Bytes header, Bytes bytes) override {
    if (declines == received.size()) declines.reset(), throw FrameDeclined();
    received.push_back(load<Header>(header.data())[1]);
    last_payload.assign(bytes.begin(), bytes.end());
    if (echoes) send(1);
  }
  void on_room() override {
    while (sent < wanted && link->send(bytes_of(Header{1, sent}), payload, false)) ++sent;
    if (sent == wanted && std::exchange(finishes, false)) link->finish();
  }
  void on_end(const Failure& cause) noexcept override { end = cause; }
  [[nodiscard]] bool waits_for_peer() const override { return waits; }

  [[nodiscard]] size_t unacknowledged() const {
    size_t count = 0;
    link->visit_unacknowledged([&](Bytes /*header*/) { ++count; });
    return count;
  }

  MemoryNetwork& network;
  int seat;
  Poller poller;
  std::optional<MemoryPort> inner;
  std::optional<ResumingPort> port;
  std::unique_ptr<Link> link;
  std::vector<std::byte> payload;
  std::vector<std::byte> last_payload;
  std::vector<uint32_t> received;
  std::optional<Failure> end;
  uint32_t wanted = 0;
  uint32_t sent = 0;
  int links = 0;
  // The frame for which it has no memory, once.
  std::optional<size_t> declines;
  bool waits = false;
  bool echoes = false;
  bool finishes = false;
};

std::vector<uint32_t> first(uint32_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

struct Pair {
  Pair() { opener.dial(); }
  ~Pair() {
    network.stopped = {};
    for (Party* party : {&opener, &acceptor}) {
      party->link.reset();
      party->close_port();
    }
    run_until([&] { return opener.poller.tasks().empty() && acceptor.poller.tasks().empty(); });
  }

  void run_until(const std::function<bool()>& condition) {
    for (const auto deadline = Clock::now() + 20s; !condition();) {
      ASSERT_LT(Clock::now(), deadline);
      for (Party* party : {&opener, &acceptor}) {
        if (!network.stopped[party->seat]) party->poller.progress();
      }
    }
  }
  void run_for(Clock::duration time) {
    run_until([end = Clock::now() + time] { return Clock::now() >= end; });
  }
  void establish() {
    acceptor.echoes = true;
    opener.send(1);
    run_until([&] { return !opener.received.empty(); });
    acceptor.echoes = false;
  }
  void park(Party& party) {
    run_until([&] { return party.inner->lack_descriptors(), network.open_ends == 0; });
  }
  // In place of the frames with these numbers, counted from now.
  void break_at(std::vector<int> frames) {
    network.breaks = [frames = std::move(frames), next = 0]() mutable {
      return std::count(frames.begin(), frames.end(), next++) != 0;
    };
  }

  MemoryNetwork network;
  Party opener{network, 0};
  Party acceptor{network, 1};
};

// The first break meets the call or the data, and the second the same or the resumption.
TEST(ResumingLink, DeliversOnceAndInOrderWhereverTwoBreaksFall) {
  for (int step = 0; step < 18; ++step) {
    const int one = step / 2;
    for (int other = one + 1; other < one + 8; ++other) {
      SCOPED_TRACE(testing::Message() << one << " and " << other);
      Pair pair;
      pair.break_at({one, other});
      pair.acceptor.echoes = true;
      pair.opener.send(4);
      pair.run_until([&] { return pair.opener.received.size() >= 4 || pair.opener.end; });
      ASSERT_EQ(pair.acceptor.received, first(4));
      ASSERT_EQ(pair.opener.received, first(4));
      ASSERT_FALSE(pair.opener.end || pair.acceptor.end);
    }
  }
}

TEST(ResumingLink, FinishesThroughABreakWithoutItsPort) {
  for (const bool by_opener : {true, false}) {
    for (int frame = 0; frame < 4; ++frame) {
      Pair pair;
      pair.establish();
      Party& leaver = by_opener ? pair.opener : pair.acceptor;
      Party& stayer = by_opener ? pair.acceptor : pair.opener;
      leaver.close_port();
      pair.break_at({frame});
      leaver.finishes = true;
      leaver.send(3);
      pair.run_until([&] { return stayer.end.has_value(); });
      EXPECT_EQ(stayer.received, first(4));
      const size_t dials = pair.network.dials;
      pair.run_until([&] { return leaver.end.has_value(); });
      EXPECT_EQ(leaver.unacknowledged(), 0);
      EXPECT_EQ(pair.network.dials, dials);
    }
  }
}

TEST(ResumingLink, ASessionThatEndedUnheardIsNotOpenedAgain) {
  Pair pair;
  pair.network.stopped[0] = true;
  pair.opener.send(1);
  pair.run_until([&] { return !pair.acceptor.received.empty(); });
  pair.acceptor.link.reset();
  pair.break_at({0});
  pair.network.stopped[0] = false;
  pair.run_until([&] { return pair.opener.end.has_value(); });
  EXPECT_EQ(pair.acceptor.received, first(1));
  EXPECT_EQ(pair.acceptor.links, 1);
}

TEST(ResumingLink, NeverTakesTwoAcceptorsAtOneAddressForOne) {
  Pair pair;
  pair.opener.send(1);
  pair.network.stopped[0] = true;
  pair.acceptor.echoes = true;
  pair.run_until([&] { return !pair.acceptor.received.empty(); });
  pair.acceptor.close_port();

  // The opener has not heard the echo, and reaches a successor while the first acceptor is stopped.
  Party successor(pair.network, 1);
  successor.echoes = true;
  pair.break_at({0});
  pair.network.stopped = {false, true};
  pair.run_until([&] { return successor.poller.progress(), !pair.opener.received.empty(); });
  pair.acceptor.send(1);
  pair.network.stopped[1] = false;
  pair.run_until(
      [&] { return successor.poller.progress(), pair.acceptor.end || pair.opener.received.size() > 1; });
  EXPECT_EQ(pair.opener.received, first(1));
  EXPECT_FALSE(pair.opener.end);
}

// Each break falls at another frame, and the endpoint is then replaced at once.
TEST(ResumingLink, TellsAPeerThatWasStoppedThatItGaveUp) {
  Pair pair;
  pair.establish();
  pair.network.stopped[1] = true;
  pair.network.outage = FI_ETIMEDOUT;
  pair.run_until([&] { return pair.opener.end.has_value(); });
  pair.network.outage = 0;
  pair.network.stopped[1] = false;
  pair.run_until([&] { return pair.acceptor.end.has_value(); });
  EXPECT_EQ(pair.acceptor.end->code(), FI_ETIMEDOUT);
  EXPECT_THAT(pair.acceptor.end->what(), testing::HasSubstr("gave up on us"));
}

TEST(ResumingLink, TakesADeclinedFrameAgain) {
  Pair pair;
  pair.establish();
  pair.acceptor.declines = 2;
  pair.opener.send(3);
  pair.run_until([&] { return pair.acceptor.received.size() >= 4 || pair.acceptor.end; });
  EXPECT_EQ(pair.acceptor.received, first(4));
}

TEST(ResumingLink, ThatIsParkedGoesOnWhenEitherSideSends) {
  for (int choice = 0; choice < 4; ++choice) {
    Pair pair;
    pair.establish();
    pair.park(choice / 2 == 0 ? pair.opener : pair.acceptor);
    (choice % 2 == 0 ? pair.opener : pair.acceptor).send(2);
    const Party& receiver = choice % 2 == 0 ? pair.acceptor : pair.opener;
    pair.run_until([&] { return receiver.received.size() >= 3; });
    EXPECT_EQ(receiver.received, first(3));
  }
}

TEST(ResumingLink, ThatIsParkedDialsOnlyForAUserThatWaits) {
  Pair pair;
  pair.establish();
  pair.park(pair.acceptor);
  pair.acceptor.send(1);
  pair.run_until([&] { return pair.opener.received.size() == 2 && pair.acceptor.unacknowledged() == 0; });
  pair.park(pair.acceptor);
  const size_t dials = pair.network.dials;
  pair.run_for(1s);
  EXPECT_EQ(pair.network.dials, dials);
  pair.acceptor.waits = true;
  pair.run_until([&] { return pair.network.dials > dials; });
}

TEST(ResumingLink, ThatIsParkedReachesAnOpenerBehindNat) {
  Pair pair;
  pair.establish();
  pair.network.behind_nat = 0;
  pair.park(pair.acceptor);
  pair.acceptor.send(1);
  pair.run_until([&] { return pair.opener.received.size() == 2 || pair.acceptor.end; });
  EXPECT_EQ(pair.opener.received, first(2));
}

TEST(ResumingLink, APeerThatIsGoneOrReplacedIsDead) {
  for (const bool replaced : {false, true}) {
    Pair pair;
    pair.establish();
    pair.break_at({0});
    pair.opener.link.reset();
    pair.opener.close_port();
    if (replaced) pair.opener.open_port();
    pair.run_until([&] { return pair.acceptor.end.has_value(); });
    EXPECT_EQ(pair.acceptor.end->code(), FI_ECONNRESET);
    EXPECT_EQ(pair.opener.links, 1);
  }
}

TEST(ResumingLink, GivesUpAtTheSilenceLimitAndKnowsWhatMayBeLost) {
  for (const int error : {FI_ETIMEDOUT, FI_EHOSTUNREACH}) {
    Pair pair;
    pair.establish();
    pair.run_until([&] { return pair.opener.unacknowledged() == 0; });
    pair.opener.send(3);
    pair.network.outage = error;
    pair.run_until([&] { return pair.opener.end && pair.acceptor.end; });
    EXPECT_EQ(pair.opener.end->code(), FI_ETIMEDOUT);
    EXPECT_THAT(pair.opener.end->what(), testing::HasSubstr("100 ms"));
    EXPECT_EQ(pair.opener.unacknowledged(), 3);
  }
}

TEST(ResumingLink, WaitsForAStoppedPeerBeyondEveryLimit) {
  Pair pair;
  pair.establish();
  pair.break_at({0});
  pair.acceptor.send(1);
  pair.network.stopped[1] = true;
  pair.run_for(300ms);
  pair.network.stopped[1] = false;
  pair.run_until([&] { return pair.opener.received.size() == 2 || pair.opener.end; });
  EXPECT_EQ(pair.opener.received, first(2));
}

TEST(ResumingLink, GivesUpOnAListenerThatDropsEveryConnection) {
  Pair pair;
  pair.network.breaks = [] { return true; };
  pair.opener.send(1);
  pair.run_until([&] { return pair.opener.end.has_value(); });
  EXPECT_EQ(pair.opener.end->code(), FI_ETIMEDOUT);
}

TEST(ResumingLink, KeepsNoMoreThanItsLimit) {
  Pair pair;
  pair.network.stopped[1] = true;
  pair.opener.payload.resize(16 * kKiB);
  pair.opener.send(2000);
  EXPECT_LE(pair.opener.sent * 16 * kKiB, ReplayLog::kMostCopiedBytes + 512 * kKiB);
  pair.network.stopped[1] = false;
  pair.run_until([&] { return pair.acceptor.received.size() == 2000 && pair.opener.unacknowledged() == 0; });
  EXPECT_EQ(pair.acceptor.received, first(2000));
}

TEST(ResumingLink, AcknowledgementsRideWithAPingPong) {
  Pair pair;
  pair.opener.payload.resize(16 * kKiB);
  pair.acceptor.payload.resize(16 * kKiB);
  pair.opener.echoes = pair.acceptor.echoes = true;
  pair.opener.send(1);
  pair.run_until([&] { return pair.opener.received.size() >= 1000; });
  EXPECT_EQ(pair.network.lone_acknowledgements, 0);
  EXPECT_LE(pair.opener.unacknowledged(), 1);
}

TEST(ResumingLink, ReplaysALentPayloadFromItsPlaceUntilItIsRecalled) {
  for (const bool recalled : {false, true}) {
    Pair pair;
    pair.establish();
    pair.break_at({0});
    std::vector<std::byte> payload(kShortestLoan, std::byte{1});
    Loan loan;
    ASSERT_TRUE(pair.opener.link->lend(bytes_of(Party::Header{1, 1}), payload, loan));
    if (recalled) loan.recall();
    std::fill(payload.begin(), payload.end(), std::byte{2});
    pair.run_until([&] { return pair.acceptor.received.size() == 2; });
    EXPECT_EQ(pair.acceptor.last_payload, std::vector(kShortestLoan, recalled ? std::byte{1} : std::byte{2}));
  }
}

TEST(ResumingLink, TheAnswerToALentFrameFindsItAcknowledged) {
  Pair pair;
  pair.establish();
  pair.acceptor.echoes = true;
  const std::vector<std::byte> payload(kShortestLoan);
  Loan loan;
  ASSERT_TRUE(pair.opener.link->lend(bytes_of(Party::Header{1, 1}), payload, loan));
  pair.run_until([&] { return pair.opener.received.size() == 2; });
  EXPECT_EQ(pair.opener.unacknowledged(), 0);
}

// The acceptor has exposed a buffer, into which the opener pushes all but the first byte.
struct Pushing : Pair {
  Pushing() {
    for (size_t at = 0; at < source.size(); ++at) source[at] = static_cast<std::byte>(at % 251 + 1);
    establish();
    exposure = acceptor.link->expose(target);
    window = exposure->window();
  }

  Link::Push push(size_t offset = 1) { return opener.link->lend_push(window, offset, source, loan); }
  void send_next_frame() {
    opener.send(1);
    run_until([&] { return acceptor.received.size() == opener.wanted || acceptor.end; });
  }
  [[nodiscard]] std::vector<std::byte> written() const { return {target.begin() + 1, target.end()}; }

  std::vector<std::byte> source = std::vector<std::byte>(20 * kPieceSize + 5);
  std::vector<std::byte> target = std::vector<std::byte>(source.size() + 1);
  std::unique_ptr<Exposure> exposure;
  Window window{};
  Loan loan;
};

TEST(ResumingLink, LetsGoOfAPushBeforeItsAnswerComes) {
  Pushing pair;
  pair.acceptor.echoes = true;
  ASSERT_EQ(pair.push(), Link::Push::kTaken);
  EXPECT_FALSE(pair.loan.empty());
  pair.opener.send(1);
  pair.run_until([&] { return pair.opener.received.size() == 2; });
  EXPECT_TRUE(pair.loan.empty());
  EXPECT_EQ(pair.written(), pair.source);
}

// No connection lasts for all the pieces.
TEST(ResumingLink, RepeatsALostPushPieceByPieceBeforeTheNextFrame) {
  for (const bool recalled : {false, true}) {
    Pushing pair;
    const std::vector<std::byte> expected = pair.source;
    pair.network.loses_pushes = true;
    pair.network.breaks = [next = 0]() mutable { return ++next % 9 == 0; };
    ASSERT_EQ(pair.push(), Link::Push::kTaken);
    if (recalled) {
      pair.loan.recall();
      std::fill(pair.source.begin(), pair.source.end(), std::byte{0});
    }
    pair.send_next_frame();
    EXPECT_EQ(pair.acceptor.received, first(2));
    EXPECT_EQ(pair.written(), expected);
  }
}

TEST(ResumingLink, RepeatsNoPushIntoABufferThatWasWithdrawn) {
  Pushing pair;
  pair.network.loses_pushes = true;
  ASSERT_EQ(pair.push(), Link::Push::kTaken);
  pair.exposure.reset();
  pair.send_next_frame();
  EXPECT_EQ(pair.acceptor.received, first(2));
  EXPECT_THAT(pair.target, testing::Each(std::byte{0}));
}

TEST(ResumingLink, PushesOnlyIntoWindowsOfItsPresentConnection) {
  Pushing pair;
  pair.break_at({0});
  pair.send_next_frame();
  EXPECT_EQ(pair.push(), Link::Push::kImpossible);
  pair.exposure = pair.acceptor.link->expose(pair.target);
  pair.window = pair.exposure->window();
  EXPECT_EQ(pair.push(), Link::Push::kTaken);
}

TEST(ResumingLink, EndsAtAPieceBeyondItsWindow) {
  Pushing pair;
  pair.network.loses_pushes = true;
  ASSERT_EQ(pair.push(2), Link::Push::kTaken);
  pair.send_next_frame();
  ASSERT_TRUE(pair.acceptor.end);
  EXPECT_EQ(pair.acceptor.end->code(), FI_EPROTO);
}

TEST(ResumingLink, ACallHasTheDocumentedBytes) {
  const Call call{.kind = Kind::kResume,
                  .lane = 3,
                  .callers_lane = 4,
                  .epoch = 0x0605,
                  .token = {std::byte{7}},
                  .taken = 8,
                  .acceptor = 9};
  std::array<uint8_t, 80> expected{0xf1, 0, 3, 4, 5, 6, 0, 0, 7};
  expected[24] = 8;
  expected[32] = 9;
  EXPECT_EQ(load<decltype(expected)>(bytes_of(call).data()), expected);
  const std::array<uint8_t, 24> count{0xf2, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0, 0, 0, 10};
  EXPECT_EQ(std::memcmp(count.data(), bytes_of(Count{.kind = Kind::kAck, .taken = 9, .acceptor = 10}).data(),
                        count.size()),
            0);
}

}  // namespace
}  // namespace weft::resume
