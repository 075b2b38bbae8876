#include <list>

#include "input.h"
#include "puppet.h"
#include "transport/resume/resuming_port.h"

namespace weft::fuzz {
namespace {

using resume::Kind;

class Sessions final : public Acceptor {
 public:
  struct Entry final : LinkUser {
    void on_frame(Bytes header, Bytes /*payload*/) override {
      require(!ended && resume::is_users(header),
              "only the user's frames are delivered, and none after the end");
    }
    void on_room() override { require(!ended, "the end is the last callback"); }
    void on_end(const Failure& /*cause*/) noexcept override {
      require(!std::exchange(ended, true), "a link ends once");
    }

    std::unique_ptr<Link> link;
    bool ended = false;
    bool finished = false;
  };

  void on_link(std::unique_ptr<Link> link) override {
    Entry& entry = entries.emplace_back();
    entry.link = std::move(link);
    entry.link->attach(entry);
  }

  std::list<Entry> entries;
};

// Small numbers, so that calls often name the same session and counts often fit.
void say_own_frame(PuppetLink& link, Input& input) {
  const auto kind = static_cast<Kind>(0xf0 + input.byte() % 8);
  const uint64_t taken = input.number();
  if (kind == Kind::kPiece) {
    const resume::Piece piece{.window = {input.number(), input.number()}, .offset = taken};
    return link.say(bytes_of(piece), std::vector<std::byte>(input.byte()), true);
  }
  if (kind >= Kind::kAck) return link.say(bytes_of(resume::Count{.kind = kind, .taken = taken}), {}, true);
  const resume::Call call{.kind = kind,
                          .epoch = static_cast<uint32_t>(input.number()),
                          .token = {static_cast<std::byte>(input.byte() % 2)},
                          .taken = taken,
                          .name = Address::named("peer")};
  link.say(bytes_of(call), {}, true);
}

void act_as_user(Sessions::Entry& entry, Input& input) {
  if (entry.ended || entry.finished) return;
  const uint64_t header = 1;
  const std::vector<std::byte> payload(input.flag() ? kShortestLoan : input.byte());
  Loan loan;
  switch (input.byte() % 8) {
    case 0: entry.finished = true; return entry.link->finish();
    case 1: entry.link->lend(bytes_of(header), payload, loan); return;
    default: entry.link->send(bytes_of(header), payload, false);
  }
}

}  // namespace

// Calls, counts and the user's frames on several connections, which come and go, of several sessions.
void run(Input input) {
  static Poller poller;  // so that its timer's descriptors are opened once
  std::array<PuppetLink*, 3> links{};
  Sessions sessions;
  {
    PuppetPort inner(poller, kTcpTraits, false, links[0]);
    // A session pauses before it dials again, so whether it gets here depends on the clock.
    const auto redial = [](Poller& /*poller*/, const Address& /*peer*/,
                           Clock::duration /*grace*/) -> std::unique_ptr<Link> {
      fail(FI_ENETDOWN, "no network");
    };
    const std::chrono::hours forever(1);
    resume::ResumingPort port(inner, {redial, &kTcpTraits, inner.address(), 0, {forever, forever, forever}});
    port.accept_with(sessions);

    for (int steps = 0; steps < 200 && !input.empty(); ++steps) {
      const uint8_t step = input.byte();
      PuppetLink*& link = links[step / 16 % links.size()];
      if (step % 16 == 0) {
        inner.acceptor().on_link(std::make_unique<PuppetLink>(poller, kTcpTraits, link));
      } else if (step % 16 == 1) {
        sessions.on_link(port.dial(poller, Address::loopback(AF_INET).with_port(1), {}));
      } else if (step % 16 == 2) {
        run_dry(poller);
        if (step >= 128) inner.acceptor().on_lack_of_descriptors();
      } else if (step % 16 < 7 && !sessions.entries.empty()) {
        const auto entry = std::next(sessions.entries.begin(), step / 16 % sessions.entries.size());
        step % 16 == 3 ? void(sessions.entries.erase(entry)) : act_as_user(*entry, input);
      } else if (link != nullptr) {
        switch (step % 16) {
          case 7: link->hang_up(); break;
          case 8: link->set_room(input.flag()); break;
          case 9:
          case 10: {
            const std::vector<std::byte> header = raw_header(input);
            link->say(header, std::vector<std::byte>(input.number() % 20'000), true);
            break;
          }
          default: say_own_frame(*link, input);
        }
      }
    }
  }
  sessions.entries.clear();
  run_dry(poller);
  require(poller.tasks().empty(), "nothing outlasts the port and its links");
}

}  // namespace weft::fuzz
