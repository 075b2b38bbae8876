#include <deque>

#include "engine/endpoint/endpoint.h"
#include "input.h"
#include "puppet.h"

namespace weft::fuzz {
namespace {

constexpr LinkTraits kDirectTraits{.name = "direct",
                                   .max_payload = 32 * kKiB,
                                   .eager_limit = kGuaranteedPayload,
                                   .unsolicited_limit = 10 * kKiB,
                                   .direct_from = 9 * kKiB};
constexpr size_t kLongestBuffer = 40'000;

// Counts what is posted and what ends.
class Tally final : public Observer {
 public:
  OpContext begin(uint64_t flags) { return {&ended_.emplace_back(false), flags, this}; }
  void retract() { ended_.pop_back(); }
  [[nodiscard]] bool all_ended() const { return std::count(ended_.begin(), ended_.end(), false) == 0; }

 private:
  void on_success(void* context, size_t /*size*/) noexcept override {
    require(!std::exchange(*static_cast<bool*>(context), true), "an operation ends once");
  }
  void on_failure(void* context, const Failure& /*cause*/) noexcept override { on_success(context, 0); }

  std::deque<bool> ended_;
};

// An endpoint with regions and operations of its own, and two links to a peer that has greeted it.
class Victim {
 public:
  explicit Victim(Input& input) : input_(input) {
    book_.insert(peer_);
    add_region(1, FI_REMOTE_READ | FI_REMOTE_WRITE, {20'000});
    add_region(2, FI_REMOTE_READ | FI_REMOTE_WRITE, {12, 100});
    add_region(3, FI_REMOTE_READ, {64});
    readable_ = &buffers_.back();
    endpoint_.emplace(Endpoint::Options{.incarnation = 1, .budget = input.flag() ? 500 : SIZE_MAX}, regions_,
                      kCoreLog);
    endpoint_->directory.use_address_table(book_);
    bind_queue(tx_.sinks);
    bind_queue(endpoint_->rx.sinks);
    endpoint_->rx.sinks.rebind([&](SinkBindings& bound) { bound.remote_data_takes_receive = input.flag(); });
    queue_.attach(endpoint_->rx);
    endpoint_->peers().open(port_, port_.address());
    dial_in(1);
  }

  void step() {
    const uint8_t choice = input_.byte();
    PuppetLink* link = links_[choice >> 7];
    switch (choice % 16) {
      case 0: return post_transmit();
      case 1: return post_receive();
      case 2: return run_dry(poller_);
      case 3: return dial_in(1 + input_.byte() % 2);
      case 4: return close_something();
    }
    if (link == nullptr) return;
    if (choice % 16 == 5) return link->set_room(input_.flag());
    if (choice % 16 == 6) return link->hang_up();
    const std::vector<std::byte> header = choice % 16 == 7 ? raw_header(input_) : forge_header();
    const std::vector<std::byte> payload(input_.number() % (kDirectTraits.max_payload + 1),
                                         std::byte{choice});
    link->say(header, payload, (choice & 64) != 0);
  }

  void end(bool closes_first) {
    if (closes_first) endpoint_.reset();
    for (Task& task : poller_.tasks()) {
      if (auto* link = dynamic_cast<PuppetLink*>(&task)) link->hang_up();
    }
    run_dry(poller_);
    require(poller_.tasks().empty() && tx_.operations.taken() == 0, "nothing outlasts the links");
    require(std::count(readable_->begin(), readable_->end(), std::byte{}) == 64,
            "read-only memory is not written");
    if (closes_first) return;
    for (const Space space : {Space::kPlain, Space::kTagged})
      queue_.fail_receives(space, kAnyPeer, {FI_ECANCELED, "the end"});
    require(tally_.all_ended(), "every operation ends");
    queue_.detach(endpoint_->rx);
    require(endpoint_->rx.budget.spent() == 0, "the budget is refunded");
  }

 private:
  void add_region(uint64_t key, uint64_t access, std::initializer_list<size_t> pieces) {
    const auto region = std::make_shared<Region>();
    for (const size_t size : pieces) region->memory.append(buffers_.emplace_back(size).data(), size);
    region->key = key;
    region->access = access;
    region->open = true;
    regions_.add(region);
  }

  void bind_queue(CompletionSinks& sinks) {
    sinks.rebind([&](SinkBindings& bound) { bound.queue = &completions_; });
  }

  void close_something() {
    const uint8_t key = input_.byte();
    if (const auto region = regions_.find(key)) regions_.remove(*region);
    endpoint_->regions.review_access();
    if (key < 0x80) return;
    key % 2 == 0 ? endpoint_->sessions().close_context(tx_) : endpoint_->close_rx();
    bind_queue(key % 2 == 0 ? tx_.sinks : endpoint_->rx.sinks);
  }

  void dial_in(uint64_t incarnation) {
    endpoint_->peers().on_link(std::make_unique<PuppetLink>(poller_, kDirectTraits, links_[0]));
    links_[0]->say(wire::encode(wire::hello(peer_, incarnation)), {});
  }

  // A base header, and words that are mostly small.
  std::vector<std::byte> forge_header() {
    const wire::BaseHeader base{static_cast<wire::Kind>(input_.byte() % 24), input_.byte(),
                                input_.byte() == 0xff, input_.byte(), static_cast<uint32_t>(input_.number())};
    std::vector<std::byte> header(8 + input_.byte() % (kMaxHeader / 8) * 8);
    copy_bytes(header.data(), bytes_of(base));
    for (size_t at = 8; at < header.size(); at += 8) copy_bytes(&header[at], bytes_of(input_.number()));
    return header;
  }

  Buffer some_buffer(size_t most) {
    std::vector<std::byte>& bytes = buffers_.emplace_back(input_.number() % (most + 1));
    return {bytes.data(), bytes.size()};
  }

  void post_transmit() {
    const uint8_t choice = input_.byte();
    const OpContext op_context =
        tally_.begin(((choice & 4) != 0 ? FI_DELIVERY_COMPLETE : 0) | ((choice & 8) != 0 ? FI_FENCE : 0) |
                     ((choice & 16) != 0 ? FI_MATCH_COMPLETE : 0));
    const Buffer buffer = some_buffer(choice % 4 == 3 ? 64 : kLongestBuffer);
    const Segments remote{{0, buffer.size(), 1}};
    using Direction = RemoteAccess::Direction;
    bool accepted = false;
    if (choice % 4 == 0) {
      accepted = endpoint_->initiator.post(tx_, Send{0, op_context, Space::kTagged}, buffer);
    } else if (choice % 4 == 3) {
      accepted = endpoint_->initiator.post(
          tx_, AtomicUpdate{
                   0, op_context, arithmetic::Form::kFetch, FI_SUM, FI_UINT8, 0, buffer, {}, buffer, remote});
    } else {
      const Direction direction = choice % 4 == 1 ? Direction::kRead : Direction::kWrite;
      accepted = endpoint_->initiator.post(tx_, RemoteAccess{0, op_context, direction, 0, buffer, remote});
    }
    if (!accepted) tally_.retract();
  }

  void post_receive() {
    const uint8_t choice = input_.byte();
    const Space space = (choice & 1) != 0 ? Space::kPlain : Space::kTagged;
    const Selector selector{(choice & 2) != 0 ? endpoint_->peers().source_id(0) : kAnyPeer, input_.number(),
                            input_.number()};
    if ((choice & 4) != 0) return queue_.peek(space, selector, {nullptr, FI_PEEK | FI_DISCARD});
    // A receive without an observer can take the quick way.
    const OpContext op_context =
        (choice & 8) != 0 ? OpContext{nullptr, (choice & 16) != 0 ? FI_MULTI_RECV : 0} : tally_.begin(0);
    queue_.post(space, selector, some_buffer(kLongestBuffer), op_context);
  }

  Input& input_;
  const Address peer_ = Address::named("peer");
  // The last that was accepted, and the last that was dialed.
  std::array<PuppetLink*, 2> links_{};
  std::deque<std::vector<std::byte>> buffers_;
  const std::vector<std::byte>* readable_;
  Tally tally_;
  Poller poller_;
  PuppetPort port_{poller_, kDirectTraits, false, links_[1]};
  AddressTable book_{0, false};
  RegionTable regions_;
  CompletionQueue completions_;
  TxContext tx_{kCoreLog, 8};
  MatchQueue queue_{kCoreLog};
  std::optional<Endpoint> endpoint_;
};

}  // namespace

void run(Input input) {
  const bool closes_first = input.flag();
  Victim victim(input);
  while (!input.empty()) victim.step();
  victim.end(closes_first);
}

}  // namespace weft::fuzz
