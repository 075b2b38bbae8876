#include "weft/why/near_miss.h"

#include <fmt/core.h>

#include "weft/why/wording.h"

namespace weft::tools::why {
namespace {

// How an unexpected message compares with a receive.
struct Likeness {
  bool source;
  bool tag;
  bool communicator;

  bool operator==(const Likeness&) const = default;
};

class NearMisses {
 public:
  NearMisses(const WaitGraph& graph, size_t receiver, const Wait& wait)
      : graph_(graph), say_(graph), receiver_(receiver), wait_(wait) {}

  [[nodiscard]] std::optional<Finding> wrong_tag() const {
    const auto messages = held_by(receiver_, {.source = true, .tag = false, .communicator = true});
    if (messages.empty()) return std::nullopt;
    const UnexpectedMessage& message = *messages.front();
    Finding found = finding("tag_mismatch", message.sender,
                            fmt::format("The tags do not match: {} has sent it {}, which nothing receives.",
                                        say_.full_name(message.sender), say_.tag(message.envelope)));
    if (messages.size() > 1 || wait_.peer == kAnyone)
      found.doubt = "that message may be meant for a later receive, and a send be missing.";
    return found;
  }

  [[nodiscard]] std::optional<Finding> wrong_communicator() const {
    const auto messages = held_by(receiver_, {.source = true, .tag = true, .communicator = false});
    if (messages.empty()) return std::nullopt;
    const UnexpectedMessage& message = *messages.front();
    return finding("wrong_communicator", message.sender,
                   fmt::format("The communicators do not match: {} has sent it {} on {}.",
                               say_.full_name(message.sender), say_.tag(message.envelope),
                               communicator_name(message.envelope.communicator)));
  }

  // Several such messages are what a loop over sources leaves when one is missing.
  [[nodiscard]] std::optional<Finding> wrong_source() const {
    const auto messages = held_by(receiver_, {.source = false, .tag = true, .communicator = true});
    if (messages.size() != 1) return std::nullopt;
    const size_t sender = messages.front()->sender;
    Finding found = finding(
        "wrong_source", sender,
        fmt::format("The source is wrong: that message has come from {} instead.", say_.full_name(sender)));
    found.doubt = fmt::format("{} may have been meant to send one too.", say_.name(wait_.peer));
    return found;
  }

  // A rank that is still receiving may yet want what it holds.
  [[nodiscard]] std::optional<Finding> wrong_destination() const {
    if (wait_.peer == kAnyone) return std::nullopt;
    Indexes holders;
    for (size_t index = 0; index < graph_.ranks().size(); ++index) {
      const bool past_receiving = graph_[index].in_collective() || graph_[index].is(Rank::Activity::kIdle);
      if (past_receiving && !held_by(index, {true, true, true}).empty()) holders.push_back(index);
    }
    if (holders.size() != 1) return std::nullopt;
    Finding found = finding("wrong_destination", wait_.peer,
                            fmt::format("The destination is wrong: {} has sent that message to {} instead.",
                                        say_.full_name(wait_.peer), say_.name(holders[0])));
    found.doubt = fmt::format("{} may have been meant to get one too.", say_.name(holders[0]));
    return found;
  }

 private:
  [[nodiscard]] std::vector<const UnexpectedMessage*> held_by(size_t holder, Likeness wanted) const {
    std::vector<const UnexpectedMessage*> messages;
    for (const UnexpectedMessage& message : graph_[holder].unexpected) {
      const Likeness likeness{.source = wait_.peer == kAnyone || wait_.peer == message.sender,
                              .tag = wait_.envelope.accepts_tag_of(message.envelope),
                              .communicator = wait_.envelope.communicator == message.envelope.communicator};
      if (message.envelope.kind == wait_.envelope.kind && likeness == wanted) messages.push_back(&message);
    }
    return messages;
  }

  [[nodiscard]] Finding finding(std::string_view cause, size_t sender, std::string detail) const {
    return {.cause = cause,
            .subjects = {receiver_},
            .predicate = "waits " + say_.wait(wait_),
            .suspects = as_set({receiver_, sender}),
            .details = {std::move(detail)}};
  }

  const WaitGraph& graph_;
  Wording say_;
  size_t receiver_;
  const Wait& wait_;
};

}  // namespace

std::optional<Finding> near_miss(const WaitGraph& graph, size_t receiver) {
  for (const auto slip : {&NearMisses::wrong_communicator, &NearMisses::wrong_tag, &NearMisses::wrong_source,
                          &NearMisses::wrong_destination}) {
    for (const Wait& wait : graph[receiver].waits) {
      if (wait.kind != Wait::Kind::kReceive && wait.kind != Wait::Kind::kProbe) continue;
      if (auto found = (NearMisses(graph, receiver, wait).*slip)()) return found;
    }
  }
  return std::nullopt;
}

}  // namespace weft::tools::why
