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

SCENARIO(endpoint, size_options_follow_the_attributes_and_are_kept, .sides = {1}) {
  Domain domain({.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC});
  domain.info->ep_attr->max_msg_size = domain.info->tx_attr->inject_size = 32;
  fid_ep* ep = domain.open_endpoint(domain.open_raw_cq({}), domain.open_av());
  for (int option = FI_OPT_MAX_MSG_SIZE; option <= FI_OPT_INJECT_ATOMIC_SIZE; ++option) {
    size_t value = 0;
    REQUIRE_OK(get_size(ep, option, value));
    CHECK_EQ(value, 32);
    value = 33;
    CHECK_REFUSED(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, option, &value, sizeof value));
    value = 16;
    CHECK_OK(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, option, &value, sizeof value));
    CHECK_OK(get_size(ep, option, value));
    CHECK_EQ(value, 16);
  }
}

// FI_EOPNOTSUPP says that the endpoint cannot do without them.
SCENARIO(endpoint, cuda_calls_may_be_permitted, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fid_ep* ep = domain.open_endpoint(nullptr, nullptr);
  const bool permitted = true;
  CHECK(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_CUDA_API_PERMITTED, &permitted, sizeof permitted) !=
        -FI_EOPNOTSUPP);
}

SCENARIO(endpoint, refuses_more_than_was_offered, .sides = {1}) {
  const Domain domain({.caps = FI_MSG});
  const auto expect_refusal = [&](void (*edit)(fi_info&)) {
    const Info info(fi_dupinfo(domain.info.get()));
    edit(*info);
    fid_ep* ep = nullptr;
    CHECK_REFUSED(fi_endpoint(domain.domain, info.get(), &ep, nullptr));
  };
  expect_refusal([](fi_info& info) { info.tx_attr->inject_size = size_t{1} << 40; });
  expect_refusal([](fi_info& info) { info.tx_attr->iov_limit = size_t{1} << 40; });
  expect_refusal([](fi_info& info) { info.tx_attr->rma_iov_limit = size_t{1} << 40; });
  expect_refusal([](fi_info& info) { info.rx_attr->iov_limit = size_t{1} << 40; });
  expect_refusal([](fi_info& info) { info.caps |= FI_MULTICAST; });
}

SCENARIO(endpoint, refuses_source_errors_without_sources, .sides = {1}) {
  Info offers;
  CHECK_REFUSED(query(FI_VERSION(1, 5), make_hints({.caps = FI_MSG | FI_SOURCE_ERR}).get(), offers));
}

// Nothing would report how the operation ended.
SCENARIO(endpoint, refuses_posts_to_a_side_without_a_queue, .sides = {1}) {
  Node node({.caps = FI_RMA});
  const Window window = node.window(8);
  const auto with_queue_for = [&](uint64_t side) {
    fid_ep* ep = node.open_endpoint(nullptr, node.av);
    node.bind(ep, &node.cq->fid, side);
    node.enable(ep);
    return ep;
  };
  const auto [peer, address, key] = window.remote;
  const Buffer local = node.buffer(8);
  CHECK_REFUSED(fi_recv(with_queue_for(FI_TRANSMIT), local.data, 8, local.desc, FI_ADDR_UNSPEC, new_op()));
  fid_ep* ep = with_queue_for(FI_RECV);
  CHECK_REFUSED(fi_write(ep, local.data, 8, local.desc, peer, address, key, new_op()));
  node.bind(ep, &node.cq->fid, FI_TRANSMIT);
  await(post_rma(fi_writemsg, ep, local, window.remote));
}

// Where no memory is persistent, it asks for delivery.
SCENARIO(endpoint, commit_level_as_a_default) {
  Node node({.caps = FI_RMA, .tx_flags = FI_COMMIT_COMPLETE});
  const Window window = node.window(8);
  await(node.write(node.filled(8, 1), window.remote));
  meet();
  window.local.expect(1);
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
    CHECK_RETURNS(fi_getname(&node.ep->fid, node.host_buffer(room).data, &size), -FI_ETOOSMALL);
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
