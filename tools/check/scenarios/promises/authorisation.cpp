// Authorisation keys.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

// An empty key is none.
Wants with_key(const std::string& key) {
  return {.caps = FI_MSG, .tx_flags = FI_DELIVERY_COMPLETE, .hints = [key](fi_info& hints) {
            if (key.empty()) return;
            hints.ep_attr->auth_key = reinterpret_cast<uint8_t*>(strdup(key.c_str()));
            hints.ep_attr->auth_key_size = key.size();
          }};
}

SCENARIO(promise, equal_keys_admit, .connected = true) {
  Node node(with_key("the job's key"));
  node.round_trip();
  for (const size_t size : kTypicalSizes) {
    if (rank() == 0) node.send_pattern(size, size);
    if (rank() == 1) node.recv_pattern(size, size);
  }
}

SCENARIO(promise, a_region_has_the_key_of_its_domain, .sides = {1}) {
  for (const std::string endpoint_key : {"", "the endpoint's key"}) {
    Wants wants = with_key(endpoint_key);
    wants.caps = FI_RMA;
    Info offer = find_offer(wants);
    offer->domain_attr->auth_key = reinterpret_cast<uint8_t*>(strdup("domain"));
    offer->domain_attr->auth_key_size = 6;
    Node node(std::move(offer), {});
    const Completion read = await_any(node.read(node.buffer(8), node.window(8).remote));
    CHECK_EQ(read.err == 0, endpoint_key.empty());
  }
}

// Sides 0 and 1 share a key, side 2 has another, and side 3 has none.
SCENARIO(promise, other_keys_are_rejected, .sides = {4}) {
  Node node(with_key(rank() < 2 ? "the job's key" : rank() == 2 ? "another job's key" : ""));
  const Buffer space = node.buffer(8);
  Op* received = node.recv(space);
  for (const auto& [from, to] : {std::pair{2, 0}, {3, 0}, {1, 2}, {1, 3}}) {
    if (rank() == from)
      await_error(node.send(node.filled(8, 1), {.peer = node.addresses.at(to)}), FI_EKEYREJECTED);
    meet();
  }
  settle();
  CHECK(!received->completed());
  meet();
  if (rank() == 1) node.send_pattern(8, 2);
  if (rank() != 0) return;
  await(received);
  space.expect(2);
}

}  // namespace
}  // namespace weft::check
