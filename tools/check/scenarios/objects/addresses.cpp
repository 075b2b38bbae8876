// Address vectors.
#include <unistd.h>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

std::string look_up(fid_av* av, fi_addr_t address) {
  std::string name(256, 0);
  size_t size = name.size();
  CHECK_OK(fi_av_lookup(av, address, name.data(), &size));
  return name.substr(0, size);
}

std::string printable(fid_av* av, const std::string& name) {
  std::array<char, 256> text{};
  size_t size = text.size();
  CHECK_EQ(fi_av_straddr(av, name.data(), text.data(), &size), text.data());
  CHECK_EQ(size, std::strlen(text.data()) + 1);
  return text.data();
}

// The names of some endpoints of our own, so that no address here belongs to anyone else.
std::vector<std::string> spare_names(Node& node, size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) {
    fid_ep* ep = node.open_endpoint(node.cq, node.av);
    CHECK_OK(fi_enable(ep));
    names.push_back(name_of(&ep->fid));
  }
  return names;
}

// The array that fi_av_insert takes.
std::string packed(const Node& node, const std::vector<std::string>& names) {
  std::string array;
  for (const std::string& name : names) {
    const char* text = name.c_str();
    array += node.info->addr_format == FI_ADDR_STR
                 ? std::string(reinterpret_cast<const char*>(&text), sizeof text)
                 : name;
  }
  return array;
}

SCENARIO(av, map_and_table) {
  for (const fi_av_type type : {FI_AV_MAP, FI_AV_TABLE}) {
    Node node({.caps = FI_MSG, .hints = [&](fi_info& hints) { hints.domain_attr->av_type = type; }},
              {.av = av_attr(type)});
    if (type == FI_AV_TABLE) CHECK_EQ(node.peer, Node::peer_rank());
    CHECK(look_up(node.av, node.addresses[rank()]) == name_of(&node.ep->fid));
    node.round_trip();
  }
}

SCENARIO(av, table_fills_lowest_index_first, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.av = av_attr(FI_AV_TABLE), .introduced = false});
  const std::vector<std::string> names = spare_names(node, 6);
  CHECK_RETURNS(fi_av_insert(node.av, packed(node, names).data(), 4, nullptr, 0, nullptr), 4);
  for (fi_addr_t i = 0; i < 4; ++i) CHECK(look_up(node.av, i) == names[i]);

  std::array<fi_addr_t, 2> removed{1, 2};
  CHECK_OK(fi_av_remove(node.av, removed.data(), removed.size(), 0));
  for (fi_addr_t unset : {1, 4, 100'000}) {
    size_t size = 256;
    CHECK_RETURNS(fi_av_lookup(node.av, unset, node.host_buffer(size).data, &size), -FI_EINVAL);
    CHECK_RETURNS(fi_av_remove(node.av, &unset, 1, 0), -FI_EINVAL);
  }
  CHECK_EQ(node.insert(node.av, names[4]), 1);
  CHECK_EQ(node.insert(node.av, names[1]), 2);
  CHECK_EQ(node.insert(node.av, names[5]), 4);
}

SCENARIO(av, grows_past_its_count, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.av = {.type = FI_AV_TABLE, .count = 1}});
  const std::vector<std::string> names = spare_names(node, 9);
  std::vector<fi_addr_t> addresses(names.size());
  std::vector<int> errors(names.size(), -1);
  CHECK_RETURNS(fi_av_insert(node.av, packed(node, names).data(), names.size(), addresses.data(), FI_SYNC_ERR,
                             errors.data()),
                names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    CHECK_EQ(errors[i], 0);
    CHECK(look_up(node.av, addresses[i]) == names[i]);
  }
}

SCENARIO(av, refuses_one_address_of_several, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.av = av_attr(FI_AV_TABLE), .introduced = false});
  std::vector<std::string> names = spare_names(node, 3);
  names[1].assign(names[1].size(), '\0');
  std::array<fi_addr_t, 3> addresses{};
  std::array<int, 3> errors{};
  const int count =
      fi_av_insert(node.av, packed(node, names).data(), 3, addresses.data(), FI_SYNC_ERR, errors.data());
  CHECK(errors[0] == 0 && errors[1] != 0);
  CHECK_EQ(addresses[1], FI_ADDR_NOTAVAIL);
  CHECK_EQ(count, errors[2] == 0 ? 2 : 1);
}

SCENARIO(av, lookup_and_straddr_in_too_little_room, .sides = {1}) {
  Node node({.caps = FI_MSG});
  const std::string name = name_of(&node.ep->fid);
  const Buffer room = node.host_buffer(4);
  size_t size = room.size;
  CHECK_OK(fi_av_lookup(node.av, node.peer, room.data, &size));
  CHECK_EQ(size, name.size());
  size = room.size;
  fi_av_straddr(node.av, name.data(), room.data, &size);
  CHECK_EQ(size, printable(node.av, name).size() + 1);
  CHECK(printable(node.av, name).starts_with(std::string(room.data, 3)));
}

SCENARIO(av, remove_and_insert_again) {
  Node node({.caps = FI_MSG | FI_SOURCE});
  node.round_trip();
  meet();
  const std::string name = look_up(node.av, node.peer);
  CHECK_OK(fi_av_remove(node.av, &node.peer, 1, 0));
  node.insert(node.av, spare_names(node, 1)[0]);
  node.peer = node.insert(node.av, name);
  settle();
  Op* sent = node.send(node.filled(8, 1));
  CHECK_EQ(node.recv_pattern(8, 1).source, node.peer);
  await(sent);
}

SCENARIO(av, insert_reports_to_an_event_queue, .sides = {1}) {
  Node node({.caps = FI_MSG});
  const std::vector<std::string> names = spare_names(node, 2);
  const std::string array = packed(node, names);
  fid_eq* eq = node.open_eq();
  fid_av* av = node.open_av(av_attr(FI_AV_TABLE, FI_EVENT));
  std::array<fi_addr_t, 2> addresses{};
  Op* context = new_op();
  CHECK_RETURNS(fi_av_insert(av, array.data(), 2, addresses.data(), 0, context), -FI_ENOEQ);
  CHECK_OK(fi_av_bind(av, &eq->fid, 0));
  CHECK_OK(fi_av_insert(av, array.data(), 2, addresses.data(), 0, context));
  const Event inserted = await_event(eq, FI_AV_COMPLETE);
  CHECK_EQ(inserted.subject, &av->fid);
  CHECK_EQ(inserted.context, context);
  CHECK(look_up(av, addresses[1]) == names[1]);
}

// An unread event would point at freed memory.
SCENARIO(promise, closed_address_vector_leaves_no_event, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.introduced = false});
  const std::string array = packed(node, spare_names(node, 1));
  fid_eq* eq = node.open_eq();
  unwatch(&eq->fid);
  fid_av* av = node.open_av(av_attr(FI_AV_TABLE, FI_EVENT));
  CHECK_OK(fi_av_bind(av, &eq->fid, 0));
  CHECK_RETURNS(fi_av_bind(av, &node.open_eq()->fid, 0), -FI_EINVAL);
  CHECK_OK(fi_av_insert(av, array.data(), 1, nullptr, 0, nullptr));
  node.close(av);
  uint32_t type = 0;
  fi_eq_entry entry{};
  CHECK_RETURNS(fi_eq_read(eq, &type, &entry, sizeof entry, 0), -FI_EAGAIN);
}

SCENARIO(av, insert_by_printable_name) {
  Node node({.caps = FI_MSG}, {.introduced = false});
  const std::string text = share_bytes(printable(node.av, name_of(&node.ep->fid))).at(Node::peer_rank());
  const int count = fi_av_insertsvc(node.av, text.c_str(), nullptr, &node.peer, 0, nullptr);
  REQUIRE(count != -FI_ENOSYS);
  CHECK_RETURNS(count, 1);
  meet();
  node.round_trip();
}

// Inserting contacts nobody, so these addresses need not exist.
SCENARIO(av, insert_ranges_of_hosts_and_ports, .sides = {1}) {
  Node node({.caps = FI_MSG, .hints = [](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IN; }},
            {.av = av_attr(FI_AV_TABLE), .introduced = false});
  std::array<fi_addr_t, 5> addresses{};
  CHECK_RETURNS(fi_av_insertsym(node.av, "127.0.0.1", 2, "5000", 2, addresses.data(), 0, nullptr), 4);
  CHECK_RETURNS(fi_av_insertsvc(node.av, "127.0.0.9", "6000", &addresses[4], 0, nullptr), 1);
  const std::array expected{"127.0.0.1:5000", "127.0.0.1:5001", "127.0.0.2:5000", "127.0.0.2:5001",
                            "127.0.0.9:6000"};
  for (size_t i = 0; i < addresses.size(); ++i) {
    CHECK_EQ(addresses.at(i), i);
    CHECK(printable(node.av, look_up(node.av, i)).ends_with(expected.at(i)));
  }
}

SCENARIO(av, string_addresses) {
  Node node({.caps = FI_MSG, .hints = [](fi_info& hints) { hints.addr_format = FI_ADDR_STR; }});
  const std::string name = name_of(&node.ep->fid);
  CHECK_EQ(name.size(), std::strlen(name.c_str()) + 1);
  CHECK(name.find("://") != std::string::npos);
  node.round_trip();
}

// Only a provider for one host has such names. The others refuse them.
SCENARIO(av, a_name_with_a_scheme_of_its_own, .sides = {1}) {
  Node node({.caps = FI_MSG, .hints = [](fi_info& hints) { hints.addr_format = FI_ADDR_STR; }});
  const char* name = "job://rank0";
  const int expected = node.info->ep_attr->protocol == FI_PROTO_SHM ? 1 : 0;
  std::array<fi_addr_t, 2> indices{};
  CHECK_RETURNS(fi_av_insert(node.av, name, 1, &indices.front(), 0, nullptr), expected);
  CHECK_RETURNS(fi_av_insert(node.av, &name, 1, &indices.back(), 0, nullptr), expected);
  if (expected != 0) CHECK(look_up(node.av, indices.front()) == look_up(node.av, indices.back()));
}

SCENARIO(av, user_id_given_on_insert) {
  constexpr fi_addr_t kId = 0x1234'5678'9abc;
  Node node({.caps = FI_MSG | FI_SOURCE | FI_AV_USER_ID}, {.introduced = false});
  node.peer =
      node.insert(node.av, share_bytes(name_of(&node.ep->fid)).at(Node::peer_rank()), FI_AV_USER_ID, kId);
  meet();
  Op* sent = node.send(node.filled(8, 1));
  CHECK_EQ(node.recv_pattern(8, 1).source, kId);
  await(sent);
}

SCENARIO(av, user_id_set_later) {
  Node node({.caps = FI_MSG | FI_SOURCE | FI_AV_USER_ID}, {.av = av_attr(FI_AV_UNSPEC, FI_AV_USER_ID)});
  for (const fi_addr_t id : std::array<fi_addr_t, 3>{FI_ADDR_NOTAVAIL, 77, 78}) {
    if (id != FI_ADDR_NOTAVAIL) CHECK_OK(fi_av_set_user_id(node.av, node.peer, id, 0));
    meet();
    Op* sent = node.send(node.filled(8, 1));
    CHECK_EQ(node.recv_pattern(8, 1).source, id);
    await(sent);
  }
}

// A server learns a client's address from its first message, and answers it.
MESSAGE_SCENARIO(source_error) {
  Node node({.caps = FI_SOURCE | FI_SOURCE_ERR}, {.av = av_attr(FI_AV_TABLE), .introduced = false});
  const std::vector<std::string> names = share_bytes(name_of(&node.ep->fid));
  if (rank() == 0) {
    node.peer = node.insert(node.av, names[1]);
    node.send_pattern(100, 1);
  } else {
    const Buffer space = node.buffer(100);
    const Completion stranger = await_error(node.recv(space), FI_EADDRNOTAVAIL);
    CHECK_EQ(stranger.len, 100);
    space.expect(1);
    CHECK(stranger.error_data == names[0]);
    node.peer = node.insert(node.av, stranger.error_data);
  }
  meet();
  node.round_trip();
}

// Sides 0 and 2 are always on one host. Side 2 inserts nothing, and reaches side 1 by what side 0 inserted.
SCENARIO(av, shared_by_name, .sides = {3}) {
  const std::string name = fmt::format("weft-check-{}", share(getpid()).at(0));
  Domain domain({.caps = FI_MSG | FI_SHARED_AV});
  fi_av_attr attr{.type = FI_AV_TABLE, .count = 8, .name = name.c_str(), .flags = FI_READ};
  fid_av* av = nullptr;
  if (rank() == 2) CHECK_REFUSED(fi_av_open(domain.domain, &attr, &av, nullptr));
  meet();
  if (rank() == 0) av = domain.open_av({.type = FI_AV_TABLE, .count = 8, .name = name.c_str()});
  meet();
  if (rank() != 0) av = domain.open_av(rank() == 2 ? attr : av_attr(FI_AV_TABLE));
  fid_ep* ep = domain.open_endpoint(domain.open_cq(), av);
  CHECK_OK(fi_enable(ep));
  const std::vector<std::string> names = share_bytes(name_of(&ep->fid));
  if (rank() != 2) CHECK_EQ(domain.insert(av, names.at(rank() + 1)), 0);
  meet();
  if (rank() == 0) return;

  const Buffer memory = rank() == 2 ? domain.filled(8, 1) : domain.buffer(8);
  Op* op = new_op();
  if (rank() == 2) CHECK(look_up(av, 0) == names[1]);
  POST(rank() == 2 ? fi_send(ep, memory.data, 8, memory.desc, 0, op)
                   : fi_recv(ep, memory.data, 8, memory.desc, FI_ADDR_UNSPEC, op));
  await(op);
  memory.expect(1);
}

// Side 0 keeps sending to index 0 while side 2, on the same host, changes whose address that is.
SCENARIO(av, shared_index_changes_hands, .sides = {3}) {
  const std::string name = fmt::format("weft-check-{}", share(getpid()).at(0));
  Domain domain({.caps = FI_MSG | FI_SHARED_AV});
  fid_av* av = domain.open_av({.type = FI_AV_TABLE, .name = rank() == 1 ? nullptr : name.c_str()});
  fid_ep* ep = domain.open_endpoint(domain.open_cq(), av);
  CHECK_OK(fi_enable(ep));
  const std::vector<std::string> names = share_bytes(name_of(&ep->fid));
  for (const int receiver : {1, 2}) {
    if (rank() == 2) CHECK_EQ(domain.insert(av, names.at(receiver)), 0);
    meet();
    if (rank() == 0 || rank() == receiver) {
      const Buffer memory = rank() == 0 ? domain.filled(8, receiver) : domain.buffer(8);
      Op* op = new_op();
      POST(rank() == 0 ? fi_send(ep, memory.data, 8, memory.desc, 0, op)
                       : fi_recv(ep, memory.data, 8, memory.desc, FI_ADDR_UNSPEC, op));
      await(op);
      memory.expect(receiver);
    }
    meet();
    fi_addr_t index = 0;
    if (rank() == 2) CHECK_OK(fi_av_remove(av, &index, 1, 0));
  }
}

}  // namespace
}  // namespace weft::check
