// The threading models, each used as freely as it allows.
#include <atomic>
#include <mutex>
#include <thread>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr int kThreads = 3;
constexpr int kExchanges = 60;

void in_threads(const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(work, i);
  for (std::thread& thread : threads) thread.join();
}

// One thread's conversation with the same thread of the other side. The fixture's own bookkeeping is
// not for threads, so this reads the queue itself and marks done whichever operation it finds there.
struct Lane {
  struct Context {
    fi_context2 provider_space{};
    std::atomic<bool> done = false;
  };

  fid_ep* ep = nullptr;
  fid_cq* cq = nullptr;
  fi_addr_t peer = FI_ADDR_UNSPEC;
  Buffer out;
  Buffer in;
  std::mutex* serialiser = nullptr;  // held round each call, if the model leaves that to the program

  ssize_t call(const std::function<ssize_t()>& api) const {
    const auto lock = serialiser != nullptr ? std::unique_lock(*serialiser) : std::unique_lock<std::mutex>();
    return api();
  }

  void reap() const {
    fi_cq_entry entry{};
    const ssize_t count = call([&] { return fi_cq_read(cq, &entry, 1); });
    if (count == -FI_EAGAIN) return;
    CHECK_RETURNS(count, 1);
    CHECK(!static_cast<Context*>(entry.op_context)->done.exchange(true));
  }

  void submit(const std::function<ssize_t()>& api) const {
    ssize_t code = 0;
    const auto accepted = [&] {
      reap();
      return (code = call(api)) != -FI_EAGAIN;
    };
    idle_until(accepted, "room to post");
    CHECK_OK(code);
  }

  void converse(uint64_t tag) const {
    for (int i = 0; i < kExchanges; ++i) {
      const size_t size = i % 20 == 19 ? out.size : kTypicalSizes.at(i % 3);
      const uint64_t seed = tag * kExchanges + i;
      Context sent;
      Context received;
      out.first(size).fill(seed);
      submit([&] { return fi_trecv(ep, in.data, size, in.desc, FI_ADDR_UNSPEC, tag, 0, &received); });
      submit([&] { return fi_tsend(ep, out.data, size, out.desc, peer, tag, &sent); });
      const auto both_done = [&] {
        reap();
        return sent.done && received.done;
      };
      idle_until(both_done, "an exchange");
      in.first(size).expect(seed);
    }
  }
};

enum class Sharing : uint8_t { kNothing, kQueue, kEndpoint };

void converse_in_threads(fi_threading model, Sharing sharing) {
  Domain domain({.caps = FI_TAGGED, .tx_flags = FI_TRANSMIT_COMPLETE, .threading = model});
  fid_av* av = domain.open_av();
  std::mutex serialiser;
  std::array<Lane, kThreads> lanes{};
  for (Lane& lane : lanes) {
    const bool first = lanes[0].ep == nullptr;
    lane = lanes[0];
    if (first || sharing == Sharing::kNothing) lane.cq = domain.open_raw_cq(cq_attr(FI_CQ_FORMAT_CONTEXT));
    if (first || sharing != Sharing::kEndpoint) {
      lane.ep = domain.open_endpoint(lane.cq, av);
      CHECK_OK(fi_enable(lane.ep));
      lane.peer = domain.introduce(lane.ep, av).at(Node::peer_rank());
    }
    lane.out = domain.buffer(300 * kKiB);
    lane.in = domain.buffer(300 * kKiB);
    lane.serialiser = model == FI_THREAD_DOMAIN ? &serialiser : nullptr;
  }

  // A thread that has finished goes on driving progress, which the other side may still need.
  std::atomic<int> talking = kThreads;
  std::atomic<bool> both_sides_done = false;
  std::thread usher([&] {
    idle_until([&] { return talking == 0; }, "the threads");
    meet_idle();
    both_sides_done = true;
  });
  in_threads([&](int i) {
    lanes.at(i).converse(i);
    --talking;
    const auto dismissed = [&] {
      lanes.at(i).reap();
      return both_sides_done.load();
    };
    idle_until(dismissed, "the other side");
  });
  usher.join();
}

SCENARIO(threads, safe_on_one_endpoint) { converse_in_threads(FI_THREAD_SAFE, Sharing::kEndpoint); }

SCENARIO(threads, safe_on_one_queue) { converse_in_threads(FI_THREAD_SAFE, Sharing::kQueue); }

SCENARIO(threads, completion) { converse_in_threads(FI_THREAD_COMPLETION, Sharing::kNothing); }

SCENARIO(threads, endpoint) { converse_in_threads(FI_THREAD_ENDPOINT, Sharing::kNothing); }

SCENARIO(threads, fid) { converse_in_threads(FI_THREAD_FID, Sharing::kNothing); }

SCENARIO(threads, domain_taking_turns) { converse_in_threads(FI_THREAD_DOMAIN, Sharing::kEndpoint); }

// A thread asleep in the queue must not keep another from posting, and must wake for the result.
SCENARIO(threads, post_while_another_sleeps) {
  Node node({.caps = FI_MSG, .threading = FI_THREAD_SAFE},
            {.cq = cq_attr(FI_CQ_FORMAT_CONTEXT, FI_WAIT_UNSPEC)});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    std::thread sleeper([&] {
      fi_cq_entry entry{};
      CHECK_RETURNS(fi_cq_sread(node.cq, &entry, 1, nullptr, -1), 1);
    });
    settle();
    const Buffer memory = rank() == 0 ? node.filled(size, 1) : node.buffer(size);
    rank() == 0 ? node.send(memory) : node.recv(memory);
    sleeper.join();
    memory.expect(1);
    meet_driving(node.cq);
  }
}

SCENARIO(threads, control_calls, .sides = {1}) {
  constexpr int kLaps = 10;
  Domain domain({.caps = FI_MSG | FI_RMA, .threading = FI_THREAD_SAFE});
  fid_av* av = domain.open_av();
  const Buffer memory = domain.buffer(64);
  in_threads([&](int i) {
    for (int lap = 0; lap < kLaps; ++lap) {
      fi_cq_attr attr = cq_attr(FI_CQ_FORMAT_CONTEXT);
      fid_cq* cq = nullptr;
      fid_ep* ep = nullptr;
      fid_mr* region = nullptr;
      CHECK_OK(fi_cq_open(domain.domain, &attr, &cq, nullptr));
      CHECK_OK(fi_endpoint(domain.domain, domain.info.get(), &ep, nullptr));
      CHECK_OK(fi_ep_bind(ep, &cq->fid, kBothWays));
      CHECK_OK(fi_ep_bind(ep, &av->fid, 0));
      CHECK_OK(fi_enable(ep));
      CHECK_OK(fi_mr_reg(domain.domain, memory.data, memory.size, kRemoteAccess, 0, i, 0, &region, nullptr));
      fi_addr_t address = domain.insert(av, name_of(&ep->fid));
      CHECK_OK(fi_av_remove(av, &address, 1, 0));
      CHECK_OK(fi_close(&region->fid));
      CHECK_OK(fi_close(&ep->fid));
      CHECK_OK(fi_close(&cq->fid));
    }
  });
}

}  // namespace
}  // namespace weft::check
