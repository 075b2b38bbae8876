#include "engine/collective/group.h"

#include <algorithm>

namespace weft::collective {
namespace {

uint32_t position_of(const std::vector<fi_addr_t>& members, fi_addr_t member) {
  return static_cast<uint32_t>(std::find(members.begin(), members.end(), member) - members.begin());
}

}  // namespace

Group::Group(Host& host, const AddressTable& book, const Roster& roster, uint64_t nonce, Observer& joined)
    : host_(host), members_(roster.members.begin(), roster.members.end()), joined_(&joined), nonce_(nonce) {
  if (members_.size() > limits::kGroupSize)
    fail(FI_EINVAL, "a group has at most {} members", limits::kGroupSize);
  const PeerId self = host.messenger().name().fingerprint();
  rank_ = static_cast<uint32_t>(members_.size());
  uint64_t ranking = 0;
  for (const fi_addr_t member : members_) {
    const PeerId id = book.at(member).fingerprint();
    if (id == self) rank_ = static_cast<uint32_t>(identities_.size());
    identities_.emplace_back(id, member);
    ranking = mix(ranking, id);
  }
  if (!includes_us()) return;

  std::sort(identities_.begin(), identities_.end());
  PeerId previous = kAnyPeer;
  for (const auto& [id, member] : identities_) {
    if (std::exchange(previous, id) == id)
      fail(FI_EINVAL, "the set holds {} twice", book.at(member).to_string());
    members_by_address_.push_back(member);
    join_tag_ = mix(join_tag_, id);
  }
  for (const std::byte byte : roster.key) join_tag_ = mix(join_tag_, static_cast<uint64_t>(byte));

  const Shape draw{.operation = FI_ALLREDUCE,
                   .members = static_cast<uint32_t>(members_.size()),
                   .rank = position_of(members_by_address_, members_[rank_]),
                   .count = 1,
                   .element_size = sizeof nonce_};
  add({nullptr, {}, draw, FI_SUM, FI_UINT64, {&nonce_, sizeof nonce_}, {&next_tag_, sizeof next_tag_}},
      ranking);
}

Shape Group::shape(fi_collective_op operation, std::optional<fi_addr_t> root) const {
  if (!includes_us()) fail(FI_EINVAL, "the endpoint is not a member of this group");
  if (state_ == State::kJoining) fail(FI_EOPBADSTATE, "the group cannot be used before FI_JOIN_COMPLETE");
  if (state_ == State::kFailed) fail(FI_EOPBADSTATE, "joining the group failed");
  const Shape shape{operation, static_cast<uint32_t>(members_.size()), rank_,
                    root ? position_of(members_, *root) : 0};
  if (shape.root == shape.members) fail(FI_EINVAL, "the root {:#x} is not a member of the group", *root);
  return shape;
}

void Group::add(const Call& call, uint64_t premise) {
  operations_.push_back(std::make_unique<Operation>(static_cast<Owner&>(*this), call, premise));
}

void Group::on_unblocked() noexcept { host_.schedule(*this); }

PeerId Group::identity_of(fi_addr_t member) const {
  return std::find_if(identities_.begin(), identities_.end(),
                      [&](const auto& known) { return known.second == member; })
      ->first;
}

void Group::advance() noexcept {
  if (!includes_us() && state_ == State::kJoining) end_join({});
  while (has_turn_ && !operations_.empty()) {
    const bool joining = state_ == State::kJoining;
    const Party party{&host_.messenger(), joining ? members_by_address_ : members_,
                      joining ? join_tag_ : next_tag_, joining};
    if (!operations_.front().advance(party)) return;
    const std::unique_ptr<Operation> ended = operations_.pop_front();
    next_tag_ += members_.size();
    joining ? end_join(ended->failure()) : host_.report(*ended);
  }
}

void Group::end_join(const std::optional<Failure>& failure) noexcept {
  state_ = failure ? State::kFailed : State::kJoined;
  members_by_address_ = std::vector<fi_addr_t>();
  host_.on_join_ended(join_tag_);
  if (joined_ != nullptr) failure ? joined_->on_failure(nullptr, *failure) : joined_->on_success(nullptr, 0);
}

}  // namespace weft::collective
