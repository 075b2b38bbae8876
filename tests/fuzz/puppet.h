// A link whose far end is the fuzzer, or a test.
#pragma once

#include <rdma/fi_errno.h>

#include <functional>
#include <vector>

#include "base/event/poller.h"
#include "require.h"
#include "transport/port.h"
#include "transport/thresholds.h"
#include "transport/wrapping/guarded_link.h"

namespace weft::fuzz {

class PuppetLink final : public Link {
 public:
  // `handle` points to the link for as long as it exists.
  PuppetLink(Poller& poller, const LinkTraits& traits, PuppetLink*& handle)
      : Link(poller, traits), handle_(handle) {
    handle_ = this;
  }
  ~PuppetLink() override {
    if (handle_ == this) handle_ = nullptr;
  }

  // With `in_place`, the payload is put where the user wants it; without, the frame comes as a run.
  void say(Bytes header, Bytes payload, bool in_place = false) {
    act([&] {
      if (std::byte* place = in_place && payload.size() > kGuaranteedPayload
                                 ? user().place_for(header, payload.size())
                                 : nullptr) {
        copy_bytes(place, payload);
        payload = {place, payload.size()};
      }
      const Frame frame{header, payload};
      in_place ? deliver(header, payload) : deliver({&frame, 1}, 0);
      end_batch();
    });
  }
  void set_room(bool room) {
    room_ = room;
    if (room) act([&] { user().on_room(); });
  }
  void hang_up() { end({FI_ECONNRESET, "the peer hung up"}); }
  void refuse() { end({FI_ECONNREFUSED, "nobody is there"}); }

  bool send(Bytes header, Bytes payload, bool /*more*/) override {
    require(!header.empty() && header.size() % 8 == 0 && header.size() <= kMaxHeader &&
                payload.size() <= traits().max_payload,
            "a frame that is sent is within the limits");
    if (!room_) return false;
    last_payload_.assign(payload.begin(), payload.end());
    if (on_send) on_send(header, payload);
    return true;
  }
  void finish() override { activate(); }
  std::unique_ptr<Exposure> expose(MutableBytes /*buffer*/) override {
    return std::make_unique<Exposure>(Window{});
  }
  Push push(Window /*window*/, size_t /*offset*/, Bytes data) override {
    if (traits().direct_from == SIZE_MAX) return Push::kImpossible;
    last_payload_.assign(data.begin(), data.end());
    return room_ ? Push::kTaken : Push::kNoRoom;
  }

  // Hears each frame that the link takes.
  std::function<void(Bytes header, Bytes payload)> on_send;

 private:
  template <class Step>
  void act(Step step) {
    try {
      if (!ended()) step();
    } catch (const Failure& failure) {
      end(failure);
    }
  }
  bool take_input() override { return false; }
  bool poll() override { return hang_up(), true; }

  PuppetLink*& handle_;
  bool room_ = true;
  // Copied so that a sanitizer sees every byte that leaves.
  std::vector<std::byte> last_payload_;
};

class PuppetPort final : public Port {
 public:
  // `handle` points to the latest link that it has opened.
  PuppetPort(Poller& poller, const LinkTraits& traits, bool keyed, PuppetLink*& handle)
      : poller_(poller), traits_(traits), keyed_(keyed), handle_(handle) {}

  [[nodiscard]] std::unique_ptr<Link> open(bool dialed) const {
    auto link = std::make_unique<PuppetLink>(poller_, traits_, handle_);
    if (!keyed_) return link;
    return guard_link(std::move(link), {bytes_of("a key that the peer lacks")}, dialed,
                      std::chrono::hours(1));
  }

  [[nodiscard]] Acceptor& acceptor() const { return *acceptor_; }

  [[nodiscard]] Address address() const override { return Address::named("target"); }
  [[nodiscard]] Poller& own_poller() const override { return poller_; }
  void listen() override {}
  void accept_with(Acceptor& acceptor) override { acceptor_ = &acceptor; }
  void accept_waiting() noexcept override {}
  std::unique_ptr<Link> dial(Poller& /*poller*/, const Address& /*peer*/,
                             Clock::duration /*grace*/) const override {
    return open(true);
  }

 private:
  Poller& poller_;
  const LinkTraits& traits_;
  bool keyed_;
  Acceptor* acceptor_ = nullptr;
  PuppetLink*& handle_;
};

inline void run_dry(Poller& poller) {
  for (int rounds = 0; poller.active_count() != 0; ++rounds) {
    require(rounds < 1000, "the poller comes to rest");
    poller.progress();
  }
}

}  // namespace weft::fuzz
