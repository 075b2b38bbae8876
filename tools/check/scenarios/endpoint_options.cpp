// Endpoint options, default flags and names.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

int get_size(fid_ep* ep, int option, size_t& value) {
  size_t size = sizeof value;
  const int code = fi_getopt(&ep->fid, FI_OPT_ENDPOINT, option, &value, &size);
  if (code == 0) CHECK_EQ(size, sizeof value);
  return code;
}

SCENARIO(endpoint, size_options, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC});
  size_t value = 0;
  for (const int option :
       {FI_OPT_MAX_MSG_SIZE, FI_OPT_MAX_TAGGED_SIZE, FI_OPT_MAX_RMA_SIZE, FI_OPT_MAX_ATOMIC_SIZE}) {
    REQUIRE_OK(get_size(node.ep, option, value));
    CHECK(value > 0 && value <= node.info->ep_attr->max_msg_size);
  }
  for (const int option : {FI_OPT_INJECT_MSG_SIZE, FI_OPT_INJECT_TAGGED_SIZE, FI_OPT_INJECT_RMA_SIZE,
                           FI_OPT_INJECT_ATOMIC_SIZE}) {
    REQUIRE_OK(get_size(node.ep, option, value));
    CHECK(value <= node.info->tx_attr->inject_size);
  }
}

SCENARIO(endpoint, option_is_kept, .sides = {1}) {
  Domain domain({.caps = FI_MSG | FI_MULTI_RECV});
  fid_ep* ep = domain.open_endpoint(domain.open_raw_cq({}), domain.open_av());
  size_t value = 4321;
  CHECK_OK(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &value, sizeof value));
  value = 0;
  CHECK_OK(get_size(ep, FI_OPT_MIN_MULTI_RECV, value));
  CHECK_EQ(value, 4321);
}

SCENARIO(endpoint, refuses_bad_options, .sides = {1}) {
  constexpr int kUnknown = 4321;
  Domain domain({.caps = FI_MSG | FI_MULTI_RECV});
  fid_ep* ep = domain.open_endpoint(domain.open_raw_cq({}), domain.open_av());
  size_t value = 0;
  size_t size = sizeof value;
  CHECK_RETURNS(get_size(ep, kUnknown, value), -FI_ENOPROTOOPT);
  CHECK_RETURNS(fi_getopt(&ep->fid, kUnknown, FI_OPT_MIN_MULTI_RECV, &value, &size), -FI_ENOPROTOOPT);
  CHECK_RETURNS(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, kUnknown, &value, sizeof value), -FI_ENOPROTOOPT);
  CHECK_REFUSED(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &value, sizeof value));
  const Buffer one_byte = domain.buffer(1);
  size = one_byte.size;
  CHECK_REFUSED(fi_getopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, one_byte.data, &size));
  CHECK_REFUSED(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, one_byte.data, one_byte.size));
}

SCENARIO(endpoint, default_flags_can_change) {
  Node node({.caps = FI_MSG}, {.binding = FI_SELECTIVE_COMPLETION});
  for (const uint64_t direction : {FI_TRANSMIT, FI_RECV}) {
    uint64_t flags = direction | FI_COMPLETION;
    REQUIRE_OK(fi_control(&node.ep->fid, FI_SETOPSFLAG, &flags));
    flags = direction;
    CHECK_OK(fi_control(&node.ep->fid, FI_GETOPSFLAG, &flags));
    CHECK_BITS(flags, FI_COMPLETION);
  }
  uint64_t both = kBothWays;
  CHECK_REFUSED(fi_control(&node.ep->fid, FI_GETOPSFLAG, &both));
  node.round_trip();
}

SCENARIO(endpoint, name_in_too_little_room, .sides = {1}) {
  Node node({.caps = FI_MSG});
  const std::string name = name_of(&node.ep->fid);
  for (const size_t room : {0, 3}) {
    size_t size = room;
    CHECK_RETURNS(fi_getname(&node.ep->fid, node.buffer(room).data, &size), -FI_ETOOSMALL);
    CHECK_EQ(size, name.size());
  }
}

// A restarted server takes its old name, and a client that still has that name reaches it.
SCENARIO(endpoint, takes_a_given_name) {
  Node node({.caps = FI_MSG});
  if (rank() == 1) {
    std::string name = name_of(&node.ep->fid);
    node.close(node.ep);
    node.open_endpoint(node.cq, node.av);
    REQUIRE_OK(fi_setname(&node.ep->fid, name.data(), name.size()));
    CHECK_OK(fi_enable(node.ep));
    CHECK(name_of(&node.ep->fid) == name);
  }
  meet();
  node.round_trip();
}

}  // namespace
}  // namespace weft::check
