// The handshake:
//
//   both      challenge  a fresh random number
//   dialer    proof      HMAC-SHA-256 of its role and both challenges
//   acceptor  proof      the same for its role, or a refusal
//
// The role defeats reflection and the challenges defeat replay. The dialer proves itself first, so a stranger
// who connects is given nothing against which to try guesses at the key.
#include "transport/wrapping/guarded_link.h"

#include <rdma/fi_errno.h>
#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/crypto_verify_32.h>
#include <sodium/utils.h>

#include <array>
#include <optional>
#include <string_view>

#include "base/config/settings.h"
#include "base/os/random.h"
#include "transport/wrapping/wrapping_link.h"

namespace weft {
namespace {

using Token = std::array<unsigned char, crypto_auth_hmacsha256_BYTES>;

struct Step {
  enum class Kind : uint8_t { kChallenge = 1, kProof, kRefusal };

  std::byte mark = kGuardMark;
  Kind kind{};
  std::array<std::byte, 6> reserved{};
  Token token{};
};

// Holds the key, already folded into the hash's state.
class Prover {
 public:
  explicit Prover(Bytes key) {
    crypto_auth_hmacsha256_init(&keyed_, reinterpret_cast<const unsigned char*>(key.data()), key.size());
  }
  Prover(const Prover&) = delete;
  Prover& operator=(const Prover&) = delete;
  ~Prover() { sodium_memzero(&keyed_, sizeof keyed_); }

  [[nodiscard]] Token proof(bool by_dialer, const Token& provers, const Token& verifiers) const {
    const std::string_view role = by_dialer ? "weft link 1, dialer" : "weft link 1, acceptor";
    crypto_auth_hmacsha256_state state = keyed_;
    crypto_auth_hmacsha256_update(&state, reinterpret_cast<const unsigned char*>(role.data()), role.size());
    crypto_auth_hmacsha256_update(&state, provers.data(), provers.size());
    crypto_auth_hmacsha256_update(&state, verifiers.data(), verifiers.size());
    Token proof;
    crypto_auth_hmacsha256_final(&state, proof.data());
    return proof;
  }

 private:
  crypto_auth_hmacsha256_state keyed_{};
};

class GuardedLink final : public WrappingLink {
 public:
  GuardedLink(std::unique_ptr<Link> link, const LinkTraits& traits, Bytes key, bool dialed,
              Clock::duration patience)
      : WrappingLink(std::move(link), traits), prover_(key), patience_(patience), dialed_(dialed) {
    fill_random(std::as_writable_bytes(std::span(our_challenge_)));
    queue_step(Step::Kind::kChallenge, our_challenge_);
    // A dialer has no deadline: a slow peer is not a dead one.
    if (!dialed_) set_timer(patience_);
    set_needs_progress(true);
    activate();
  }

  bool send(Bytes header, Bytes payload, bool more) override {
    if (!open() || !inner().send(header, payload, more)) return false;
    count_sent(header.size() + payload.size());
    return true;
  }

  void finish() override {
    if (!open()) state_ = State::kClosed;
    finish_inner();
  }

  std::unique_ptr<Exposure> expose(MutableBytes buffer) override {
    return open() ? inner().expose(buffer) : nullptr;
  }

  Push push(Window window, size_t offset, Bytes data) override {
    return open() ? inner().push(window, offset, data) : Push::kNoRoom;
  }

 private:
  enum class State : uint8_t { kAwaitingChallenge, kAwaitingProof, kPeerProved, kOpen, kClosed };

  [[nodiscard]] bool open() const { return state_ == State::kOpen; }

  bool poll() override {
    deactivate();
    send_steps();
    return true;
  }

  bool take_input() override {
    const uint64_t before = inner().bytes_received();
    if (!open()) send_steps();
    inner().receive();
    return inner().bytes_received() != before;
  }

  void on_timer() override {
    // The proof may be waiting unread, if it was this process that was held up.
    take_input();
    if (open()) return;
    on_failure(refusal_.value_or(
        Failure(FI_ETIMEDOUT, "the peer did not prove within {} ms that it has the authorisation key",
                std::chrono::duration_cast<std::chrono::milliseconds>(patience_).count())));
  }

  void on_failure(const Failure& failure) noexcept override {
    state_ = State::kClosed;
    end(failure);
  }

  void on_frame(Bytes header, Bytes payload) override {
    if (open()) return deliver(header, payload);
    if (state_ == State::kClosed) return;
    if (header[0] != kGuardMark) {
      refuse("we use an authorisation key and the peer has none");
    } else if (header.size() != sizeof(Step) || !payload.empty()) {
      refuse("the peer's authorisation handshake is malformed");
    } else {
      on_step(load<Step>(header.data()));
    }
    send_steps();
  }

  std::byte* place_for(Bytes header, size_t size) override {
    return open() ? user().place_for(header, size) : nullptr;
  }

  void on_batch_end() override {
    if (open()) user().on_batch_end();
  }

  void on_room() override { open() ? user().on_room() : send_steps(); }

  void on_end(const Failure& cause) noexcept override { on_failure(refusal_.value_or(cause)); }

  void on_step(const Step& step) {
    if (step.kind == Step::Kind::kRefusal) return refuse("the peer rejected our authorisation key");
    if (step.kind == Step::Kind::kChallenge && state_ == State::kAwaitingChallenge) {
      their_challenge_ = step.token;
      state_ = State::kAwaitingProof;
      if (dialed_) prove();
    } else if (step.kind == Step::Kind::kProof && state_ == State::kAwaitingProof) {
      const Token expected = prover_.proof(!dialed_, their_challenge_, our_challenge_);
      if (crypto_verify_32(expected.data(), step.token.data()) != 0) {
        return refuse("the peer has a different authorisation key");
      }
      state_ = State::kPeerProved;
      if (!dialed_) prove();
    } else {
      refuse("the peer's authorisation handshake is out of order");
    }
  }

  void prove() { queue_step(Step::Kind::kProof, prover_.proof(dialed_, our_challenge_, their_challenge_)); }

  // The link lasts until the peer has been told, so that both sides can say what went wrong.
  void refuse(std::string_view reason) {
    refusal_ = Failure(FI_EKEYREJECTED, "{}", reason);
    state_ = State::kClosed;
    queue_step(Step::Kind::kRefusal, {});
    if (!timer_set()) set_timer(patience_);
  }

  void queue_step(Step::Kind kind, const Token& token) {
    steps_.at(queued_++) = {.kind = kind, .token = token};
  }

  // Sends the steps that are waiting, then acts on the outcome if there is one.
  void send_steps() {
    if (finished_ || ended()) return;
    for (; sent_ < queued_; ++sent_) {
      if (!inner().send(bytes_of(steps_[sent_]), {}, false)) return;
    }
    if (state_ == State::kClosed) finish_inner();
    if (state_ != State::kPeerProved) return;
    state_ = State::kOpen;
    cancel_timer();
    set_needs_progress(false);
    user().on_room();
  }

  void finish_inner() {
    if (!std::exchange(finished_, true)) inner().finish();
  }

  State state_ = State::kAwaitingChallenge;
  Prover prover_;
  Token our_challenge_{};
  Token their_challenge_{};
  // At most a challenge, a proof and a refusal.
  std::array<Step, 3> steps_;
  size_t queued_ = 0;
  size_t sent_ = 0;
  std::optional<Failure> refusal_;
  Clock::duration patience_;
  bool dialed_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, Bytes key, bool dialed) {
  return guard_link(std::move(link), key, dialed, settings().greeting_limit);
}

std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, Bytes key, bool dialed,
                                 Clock::duration patience) {
  const LinkTraits& traits = link->traits();
  return std::make_unique<GuardedLink>(std::move(link), traits, key, dialed, patience);
}

}  // namespace weft
