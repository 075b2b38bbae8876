// Every call hands its `desc` on. The buffers are of a kind that stores its bits inverted, so a call that
// took one for host memory would move wrong bytes.
#include <gtest/gtest.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

#include "client/domain.h"
#include "unit/inverted_memory.h"

namespace weft {
namespace {

constexpr uint64_t kValue = 0x0123'4567'89ab'cdef;
constexpr size_t kSize = sizeof kValue;

// One number in inverted memory, in each form that a call may take.
struct Word {
  explicit Word(uint64_t value = 0) : stored(~value) {}
  Word(const Word&) = delete;
  Word& operator=(const Word&) = delete;

  [[nodiscard]] uint64_t value() const { return ~stored; }

  uint64_t stored;
  void* desc = InvertedMemory::descriptor().to_api();
  iovec piece{&stored, kSize};
  fi_ioc element{&stored, 1};
};

// An endpoint that talks to itself.
class Descriptors : public testing::Test {
 protected:
  Descriptors() {
    domain_.bind(ep_, &events_->fid);
    domain_.enable(ep_);
    self_ = domain_.insert(addresses_, tools::name_of(&ep_->fid, must_succeed));
    key_ = fi_mr_key(domain_.register_memory(&host_, kSize, tools::kRemoteAccess));
    // The quick paths need a session, and a thread that has often had the lock.
    for (int i = 0; i < 200; ++i) finish(fi_write(ep_, &kValue, kSize, nullptr, self_, 0, key_, nullptr));
    host_ = 0;
  }

  static void must_succeed(const char* name, const tools::Call& call) {
    if (call() != 0) throw std::runtime_error(name);
  }

  static tools::Info offer() {
    const tools::Info hints = tools::empty_info();
    hints->fabric_attr->prov_name = strdup("shm");
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    fi_info* info = nullptr;
    must_succeed("fi_getinfo",
                 [&] { return fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, hints.get(), &info); });
    return tools::Info(info);
  }

  // Waits for the completions of an operation whose call returned `result`.
  void finish(ssize_t result, int completions = 1) const {
    ASSERT_EQ(result, 0);
    for (fi_cq_entry entry{}; completions > 0; --completions)
      ASSERT_EQ(fi_cq_sread(queue_, &entry, 1, nullptr, kPatience), 1);
  }

  static constexpr int kPatience = 30'000;

  uint64_t host_ = 0;
  tools::Domain domain_{offer(), must_succeed};
  fid_eq* events_ = domain_.open_eq(FI_WAIT_UNSPEC);
  fid_cq* queue_ = domain_.open_cq({.wait_obj = FI_WAIT_UNSPEC});
  fid_av* addresses_ = domain_.open_av();
  fid_ep* ep_ = domain_.open_endpoint(queue_, addresses_);
  fi_addr_t self_ = 0;
  uint64_t key_ = 0;
};

TEST_F(Descriptors, OfSends) {
  Word word(kValue);
  const auto expect_sent = [&](bool tagged, ssize_t result) {
    ASSERT_EQ(result, 0);
    finish(tagged ? fi_trecv(ep_, &host_, kSize, nullptr, self_, 0, 0, nullptr)
                  : fi_recv(ep_, &host_, kSize, nullptr, self_, nullptr),
           2);
    EXPECT_EQ(std::exchange(host_, 0), kValue);
  };
  const fi_msg plain{&word.piece, &word.desc, 1, self_};
  const fi_msg_tagged tagged{&word.piece, &word.desc, 1, self_};
  expect_sent(false, fi_send(ep_, &word.stored, kSize, word.desc, self_, nullptr));
  expect_sent(false, fi_senddata(ep_, &word.stored, kSize, word.desc, 1, self_, nullptr));
  expect_sent(false, fi_sendv(ep_, &word.piece, &word.desc, 1, self_, nullptr));
  expect_sent(false, fi_sendmsg(ep_, &plain, 0));
  expect_sent(true, fi_tsend(ep_, &word.stored, kSize, word.desc, self_, 0, nullptr));
  expect_sent(true, fi_tsenddata(ep_, &word.stored, kSize, word.desc, 1, self_, 0, nullptr));
  expect_sent(true, fi_tsendv(ep_, &word.piece, &word.desc, 1, self_, 0, nullptr));
  expect_sent(true, fi_tsendmsg(ep_, &tagged, 0));

  fi_triggered_context at_once{FI_TRIGGER_THRESHOLD};
  at_once.trigger.threshold = {domain_.open_counter(FI_WAIT_NONE), 0};
  const fi_msg triggered{&word.piece, &word.desc, 1, self_, &at_once};
  expect_sent(false, fi_sendmsg(ep_, &triggered, FI_TRIGGER));
}

TEST_F(Descriptors, OfReceives) {
  Word word;
  const auto expect_received = [&](bool tagged, ssize_t result) {
    ASSERT_EQ(result, 0);
    finish(tagged ? fi_tinject(ep_, &kValue, kSize, self_, 0) : fi_inject(ep_, &kValue, kSize, self_));
    EXPECT_EQ(~std::exchange(word.stored, 0), kValue);
  };
  const fi_msg plain{&word.piece, &word.desc, 1, self_};
  const fi_msg_tagged tagged{&word.piece, &word.desc, 1, self_};
  expect_received(false, fi_recv(ep_, &word.stored, kSize, word.desc, self_, nullptr));
  expect_received(false, fi_recvv(ep_, &word.piece, &word.desc, 1, self_, nullptr));
  expect_received(false, fi_recvmsg(ep_, &plain, 0));
  expect_received(true, fi_trecv(ep_, &word.stored, kSize, word.desc, self_, 0, 0, nullptr));
  expect_received(true, fi_trecvv(ep_, &word.piece, &word.desc, 1, self_, 0, 0, nullptr));
  expect_received(true, fi_trecvmsg(ep_, &tagged, 0));
}

TEST_F(Descriptors, OfWritesAndReads) {
  Word word(kValue);
  const fi_rma_iov remote{0, kSize, key_};
  const fi_msg_rma message{&word.piece, &word.desc, 1, self_, &remote, 1};
  const auto expect_written = [&](ssize_t result) {
    finish(result);
    EXPECT_EQ(std::exchange(host_, 0), kValue);
  };
  expect_written(fi_write(ep_, &word.stored, kSize, word.desc, self_, 0, key_, nullptr));
  expect_written(fi_writev(ep_, &word.piece, &word.desc, 1, self_, 0, key_, nullptr));
  expect_written(fi_writemsg(ep_, &message, FI_DELIVERY_COMPLETE));

  host_ = kValue + 1;
  const auto expect_read = [&](ssize_t result) {
    finish(result);
    EXPECT_EQ(~std::exchange(word.stored, 0), host_);
  };
  expect_read(fi_read(ep_, &word.stored, kSize, word.desc, self_, 0, key_, nullptr));
  expect_read(fi_readv(ep_, &word.piece, &word.desc, 1, self_, 0, key_, nullptr));
  expect_read(fi_readmsg(ep_, &message, 0));
}

TEST_F(Descriptors, OfAtomics) {
  Word operand(kValue);
  Word compare(7);
  Word result;
  const fi_rma_ioc remote{0, 1, key_};
  const fi_msg_atomic write{&operand.element, &operand.desc,  1, self_, &remote, 1,
                            FI_UINT64,        FI_ATOMIC_WRITE};
  fi_msg_atomic swap = write;
  swap.op = FI_CSWAP;
  host_ = 7;
  const auto expect_swapped = [&](bool fetches, ssize_t posted) {
    finish(posted);
    EXPECT_EQ(std::exchange(host_, 7), kValue);
    EXPECT_EQ(result.value(), fetches ? 7U : 0U);
    result.stored = ~uint64_t{0};
  };
  expect_swapped(false, fi_atomic(ep_, &operand.stored, 1, operand.desc, self_, 0, key_, FI_UINT64,
                                  FI_ATOMIC_WRITE, nullptr));
  expect_swapped(false, fi_atomicv(ep_, &operand.element, &operand.desc, 1, self_, 0, key_, FI_UINT64,
                                   FI_ATOMIC_WRITE, nullptr));
  expect_swapped(false, fi_atomicmsg(ep_, &write, FI_DELIVERY_COMPLETE));
  expect_swapped(true, fi_fetch_atomic(ep_, &operand.stored, 1, operand.desc, &result.stored, result.desc,
                                       self_, 0, key_, FI_UINT64, FI_ATOMIC_WRITE, nullptr));
  expect_swapped(
      true, fi_fetch_atomicv(ep_, &operand.element, &operand.desc, 1, &result.element, &result.desc, 1, self_,
                             0, key_, FI_UINT64, FI_ATOMIC_WRITE, nullptr));
  expect_swapped(true, fi_fetch_atomicmsg(ep_, &write, &result.element, &result.desc, 1, 0));
  expect_swapped(
      true, fi_compare_atomic(ep_, &operand.stored, 1, operand.desc, &compare.stored, compare.desc,
                              &result.stored, result.desc, self_, 0, key_, FI_UINT64, FI_CSWAP, nullptr));
  expect_swapped(true, fi_compare_atomicv(ep_, &operand.element, &operand.desc, 1, &compare.element,
                                          &compare.desc, 1, &result.element, &result.desc, 1, self_, 0, key_,
                                          FI_UINT64, FI_CSWAP, nullptr));
  expect_swapped(true, fi_compare_atomicmsg(ep_, &swap, &compare.element, &compare.desc, 1, &result.element,
                                            &result.desc, 1, 0));

  fi_op_compare_atomic operation{
      ep_, swap, {&result.element, &result.desc, 1}, {&compare.element, &compare.desc, 1}, FI_COMPLETION};
  fi_deferred_work work{};
  work.triggering_cntr = domain_.open_counter(FI_WAIT_NONE);
  work.op_type = FI_OP_COMPARE_ATOMIC;
  work.op.compare_atomic = &operation;
  expect_swapped(true, fi_control(&domain_.domain->fid, FI_QUEUE_WORK, &work));
}

TEST_F(Descriptors, OfCollectives) {
  fi_av_set_attr everyone{.flags = FI_UNIVERSE};
  fid_av_set* set = nullptr;
  fid_mc* group = nullptr;
  ASSERT_EQ(fi_av_set(addresses_, &everyone, &set, nullptr), 0);
  ASSERT_EQ(fi_join_collective(ep_, FI_ADDR_NOTAVAIL, set, 0, &group, nullptr), 0);
  uint32_t event = 0;
  fi_eq_entry entry{};
  ASSERT_GT(fi_eq_sread(events_, &event, &entry, sizeof entry, kPatience, 0), 0);

  Word input(kValue);
  Word output;
  finish(fi_allreduce(ep_, &input.stored, 1, input.desc, &host_, nullptr, fi_mc_addr(group), FI_UINT64,
                      FI_SUM, 0, nullptr));
  EXPECT_EQ(host_, kValue);
  finish(fi_allgather(ep_, &kValue, 1, nullptr, &output.stored, output.desc, fi_mc_addr(group), FI_UINT64, 0,
                      nullptr));
  EXPECT_EQ(output.value(), kValue);
  EXPECT_EQ(fi_close(&group->fid), 0);
  EXPECT_EQ(fi_close(&set->fid), 0);
}

}  // namespace
}  // namespace weft
