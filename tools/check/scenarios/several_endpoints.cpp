// Programs that open more than one endpoint in a domain.
#include <thread>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

// An enabled endpoint that is listed in `av`.
struct Listed {
  Listed(Domain& domain, fid_av* av, fid_cq* queue) : ep(domain.open_endpoint(queue, av)) {
    domain.enable(ep);
    name = name_of(&ep->fid);
    address = domain.insert(av, name);
  }

  fid_ep* ep;
  std::string name;
  fi_addr_t address;
};

SCENARIO(progress, only_the_initiators_queue_is_read, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_RMA, .threading = FI_THREAD_SAFE});
  REQUIRE(!node.needs(FI_MR_ENDPOINT));
  const Listed target(node, node.av, node.open_raw_cq(cq_attr(FI_CQ_FORMAT_TAGGED)));
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer memory = node.buffer(size);
    const Remote remote{target.address, node.base_of(memory),
                        fi_mr_key(node.register_memory(memory, kRemoteAccess))};
    await(node.write(node.filled(size, size), remote, FI_DELIVERY_COMPLETE));
    const Buffer copy = node.buffer(size);
    await(node.read(copy, remote));
    copy.expect(size);
  }
}

SCENARIO(cq, failed_inject_has_the_endpoints_context, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_RMA});
  const Remote past_the_end = node.window(8).remote + 8;
  Op* context = new_op();
  fid_ep* ep = nullptr;
  CHECK_OK(fi_endpoint(node.domain, node.info.get(), &ep, context));
  node.bind(node.own(ep), &node.cq->fid, kBothWays);
  node.bind(ep, &node.av->fid);
  node.enable(ep);
  const uint64_t word = 1;
  POST(fi_inject_write(ep, &word, sizeof word, past_the_end.peer, past_the_end.addr, past_the_end.key));
  await_error(context, FI_EACCES);
}

// One thread removes an address while another inserts a second, and sends to it as soon as it gets the index.
SCENARIO(av, index_reused_during_its_removal, .sides = {1}) {
  constexpr int kRounds = 20;
  constexpr int kBystanders = 8;
  Domain domain({.caps = FI_MSG, .threading = FI_THREAD_SAFE});
  fid_av* av = domain.open_av(av_attr(FI_AV_TABLE));
  const std::array queues{domain.open_cq(), domain.open_cq()};
  const std::array receivers{Listed(domain, av, queues[0]), Listed(domain, av, queues[1])};
  // A removal visits every endpoint, so with several senders it reaches some of them late.
  std::vector<fid_ep*> senders;
  for (int i = 0; i < kBystanders; ++i) senders.push_back(Listed(domain, av, domain.open_cq()).ep);
  const Buffer space = domain.buffer(1);
  const auto reach = [&](fi_addr_t index, const Listed& receiver) {
    for (fid_ep* sender : senders) POST(fi_inject(sender, space.data, 0, index));
    for (int i = 0; i < kBystanders; ++i) {
      Op* op = new_op();
      POST(fi_recv(receiver.ep, space.data, space.size, space.desc, FI_ADDR_UNSPEC, op));
      await(op);
    }
  };

  fi_addr_t index = domain.insert(av, receivers[0].name);
  reach(index, receivers[0]);
  for (int round = 1; round <= kRounds; ++round) {
    const Listed& next = receivers.at(round % 2);
    fi_addr_t removed = index;
    std::thread remover([&] { CHECK_OK(fi_av_remove(av, &removed, 1, 0)); });
    size_t size = 0;
    idle_until([&] { return fi_av_lookup(av, index, nullptr, &(size = 0)) != 0; }, "the index to be free");
    index = domain.insert(av, next.name);
    reach(index, next);
    remover.join();
  }
}

}  // namespace
}  // namespace weft::check
