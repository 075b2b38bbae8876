#include "engine/collective/runner.h"

#include <atomic>

namespace weft::collective {
namespace {

// Never reused, and far from any index, so the address of a peer, a closed group or another endpoint's group
// is refused.
constinit std::atomic<fi_addr_t> next_address = fi_addr_t{0xC011} << 48;

}  // namespace

Runner::Runner(Poller& poller, PeerTable& peers, Initiator& initiator)
    : Task(poller), messenger_(peers, initiator) {}

fi_addr_t Runner::join(const AddressTable& book, const Group::Roster& roster, bool invited,
                       Observer& joined) {
  const fi_addr_t address = next_address++;
  const uint64_t nonce = mix(mix(messenger_.local().incarnation, messenger_.name().fingerprint()), address);
  Group& group = groups_.try_emplace(address, static_cast<Group::Host&>(*this), book, roster, nonce, joined)
                     .first->second;
  if (!group.includes_us() && !invited) {
    groups_.erase(address);
    fail(FI_EINVAL, "the set does not hold the endpoint's own address, {}", messenger_.name().to_string());
  }
  ++joining_;
  group.includes_us() ? give_turn(group.join_tag_) : schedule(group);
  update_need();
  return address;
}

void Runner::on_join_ended(uint64_t join_tag) noexcept {
  --joining_;
  give_turn(join_tag);
}

void Runner::give_turn(uint64_t join_tag) noexcept {
  for (auto& [address, group] : groups_) {
    if (group.state_ != Group::State::kJoining || group.join_tag_ != join_tag) continue;
    group.has_turn_ = true;
    return schedule(group);
  }
}

void Runner::leave(fi_addr_t address) noexcept {
  Group* group = find(address);
  if (group == nullptr) return;
  group->joined_ = nullptr;
  ++departed_;
  sweep_departed();
}

void Runner::sweep_departed() noexcept {
  if (departed_ == 0) return;
  departed_ -= std::erase_if(groups_, [](const auto& entry) {
    const Group& group = entry.second;
    return group.joined_ == nullptr && group.state_ != Group::State::kJoining && group.operations_.empty();
  });
}

Group* Runner::find(fi_addr_t address) {
  const auto entry = groups_.find(address);
  return entry == groups_.end() || entry->second.joined_ == nullptr ? nullptr : &entry->second;
}

bool Runner::post(Group& group, const Call& call, size_t depth) {
  if (unfinished_ >= depth && (call.op_context.flags & kUnbounded) == 0) return false;
  call.sinks->reserve(unfinished_ + 1);
  group.add(call);
  ++unfinished_;
  group.advance();
  update_need();
  return true;
}

void Runner::report(const Operation& operation) noexcept {
  --unfinished_;
  const Call& call = operation.call();
  const Completion completion{{call.op_context.context, FI_COLLECTIVE}};
  if (const auto& failure = operation.failure()) {
    call.sinks->fail(call.op_context, kWrites, {.completion = completion, .cause = *failure});
  } else {
    call.sinks->succeed(call.op_context, kWrites, completion, call.shape.count * call.shape.element_size);
  }
}

void Runner::schedule(Group& group) noexcept {
  if (!group.is_linked()) ready_.push_back(group);
  activate();
}

bool Runner::poll() {
  while (!ready_.empty()) {
    Group& group = ready_.front();
    ready_.pop_front();
    group.advance();
    messenger_.send_notices();
    messenger_.probe_partners();
  }
  sweep_departed();
  deactivate();
  update_need();
  return true;
}

void Runner::abandon() noexcept {
  for (auto& [address, group] : groups_) {
    if (!group.operations_.empty()) messenger_.drop_receives(group.operations_.front());
    group.has_turn_ = false;
  }
  deactivate();
  set_needs_progress(false);
}

}  // namespace weft::collective
