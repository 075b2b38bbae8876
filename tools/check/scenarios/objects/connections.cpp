// FI_EP_MSG: listening, connecting, rejecting and shutting down, and event queues.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

// Side 1 listens; side 0 holds an endpoint that is ready to connect.
struct Callers : Domain {
  Callers() : Domain({.caps = FI_MSG, .connected = true}), eq(open_eq()), cq(open_cq()) {
    if (rank() == 1) listener = listen(eq);
    server = share_bytes(rank() == 1 ? name_of(&listener->fid) : "").at(1);
    if (rank() == 0) open(nullptr);
  }

  fid_ep* open(fi_info* request) {
    fid_ep* endpoint = open_endpoint(cq, nullptr, request);
    CHECK_OK(fi_ep_bind(endpoint, &eq->fid, 0));
    return endpoint;
  }

  // As much user data as a connection can carry.
  std::string greeting(uint64_t seed) {
    size_t size = 0;
    size_t option_size = sizeof size;
    CHECK_OK(fi_getopt(rank() == 1 ? &listener->fid : &ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &size,
                       &option_size));
    CHECK(size > 0);
    return filled(size, seed).load();
  }

  fid_eq* eq;
  fid_cq* cq;
  fid_pep* listener = nullptr;
  std::string server;
};

std::string peer_name_of(fid_ep* ep) {
  std::string name(256, 0);
  size_t size = name.size();
  CHECK_OK(fi_getpeer(ep, name.data(), &size));
  return name.substr(0, size);
}

// Neither side calls fi_enable: fi_connect and fi_accept imply it.
SCENARIO(connected, accept_with_user_data) {
  Callers callers;
  const std::string question = callers.greeting(1);
  const std::string answer = callers.greeting(2);
  if (rank() == 0) {
    CHECK_OK(fi_connect(callers.ep, callers.server.data(), question.data(), question.size()));
  } else {
    const Event request = await_event(callers.eq, FI_CONNREQ);
    CHECK_EQ(request.subject, &callers.listener->fid);
    CHECK(request.data.starts_with(question));
    CHECK(request.info && request.info->handle != nullptr);
    CHECK_OK(fi_accept(callers.open(request.info.get()), answer.data(), answer.size()));
  }
  const Event connected = await_event(callers.eq, FI_CONNECTED);
  CHECK_EQ(connected.subject, &callers.ep->fid);
  CHECK(rank() == 0 ? connected.data.starts_with(answer) : connected.data.empty());
  const std::string client = share_bytes(name_of(&callers.ep->fid)).at(0);
  CHECK(peer_name_of(callers.ep) == (rank() == 0 ? callers.server : client));
  CHECK_REFUSED(fi_connect(callers.ep, callers.server.data(), nullptr, 0));
}

SCENARIO(connected, accept_in_a_fabric_opened_from_the_request) {
  Callers callers;
  if (rank() == 0) {
    CHECK_OK(fi_connect(callers.ep, callers.server.data(), nullptr, 0));
    await_event(callers.eq, FI_CONNECTED);
    // For the server's own domain.
    meet();
    return;
  }
  Domain own(await_event(callers.eq, FI_CONNREQ).info);
  fid_eq* eq = own.open_eq();
  fid_ep* ep = own.open_endpoint(own.open_cq(), nullptr);
  CHECK_OK(fi_ep_bind(ep, &eq->fid, 0));
  CHECK_OK(fi_accept(ep, nullptr, 0));
  await_event(eq, FI_CONNECTED);
}

SCENARIO(connected, reject_with_user_data) {
  Callers callers;
  const std::string reason = callers.greeting(1);
  if (rank() == 1) {
    const Event request = await_event(callers.eq, FI_CONNREQ);
    CHECK_OK(fi_reject(callers.listener, request.info->handle, reason.data(), reason.size()));
    return;
  }
  CHECK_OK(fi_connect(callers.ep, callers.server.data(), nullptr, 0));
  const Event refusal = await_any_event(callers.eq);
  CHECK_EQ(refusal.error, FI_ECONNREFUSED);
  CHECK_EQ(refusal.subject, &callers.ep->fid);
  CHECK(refusal.data.starts_with(reason));
}

// As a server does that finds, while it sets the endpoint up, that it cannot serve.
SCENARIO(connected, reject_after_opening_an_endpoint) {
  Callers callers;
  const std::string reason = callers.greeting(1);
  if (rank() == 1) {
    const Event request = await_event(callers.eq, FI_CONNREQ);
    fid_ep* ep = callers.open(request.info.get());
    fid_ep* rival = nullptr;
    CHECK_REFUSED(fi_endpoint(callers.domain, request.info.get(), &rival, nullptr));
    CHECK_OK(fi_reject(callers.listener, request.info->handle, reason.data(), reason.size()));
    CHECK_REFUSED(fi_accept(ep, nullptr, 0));
    return;
  }
  CHECK_OK(fi_connect(callers.ep, callers.server.data(), nullptr, 0));
  const Event refusal = await_any_event(callers.eq);
  CHECK_EQ(refusal.error, FI_ECONNREFUSED);
  CHECK(refusal.data.starts_with(reason));
}

SCENARIO(connected, closing_before_accepting_fails_the_client) {
  Callers callers;
  if (rank() == 1) return callers.close(callers.open(await_event(callers.eq, FI_CONNREQ).info.get()));
  CHECK_OK(fi_connect(callers.ep, callers.server.data(), nullptr, 0));
  CHECK(await_any_event(callers.eq).error != 0);
}

SCENARIO(connected, shared_context_ignores_the_source_address, .sides = {1}) {
  Domain domain({.caps = FI_MSG | FI_DIRECTED_RECV, .connected = true, .hints = [](fi_info& hints) {
                   hints.ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
                 }});
  fid_ep* shared = nullptr;
  REQUIRE_OK(fi_srx_context(domain.domain, domain.info->rx_attr, &shared, nullptr));
  const Buffer space = domain.buffer(8);
  CHECK_OK(fi_recv(domain.own(shared), space.data, space.size, space.desc, 0, new_op()));
}

SCENARIO(connected, excess_user_data_is_cut_off) {
  Callers callers;
  const std::string fits = callers.greeting(1);
  const std::string excessive = fits + std::string(1000, 'x');
  if (rank() == 0) {
    CHECK_OK(fi_connect(callers.ep, callers.server.data(), excessive.data(), excessive.size()));
  } else {
    const Event request = await_event(callers.eq, FI_CONNREQ);
    CHECK(request.data == fits);
    CHECK_OK(fi_accept(callers.open(request.info.get()), nullptr, 0));
  }
  await_event(callers.eq, FI_CONNECTED);
}

SCENARIO(connected, nobody_listens) {
  Callers callers;
  if (rank() == 1) callers.close(callers.listener);
  meet();
  if (rank() == 1) return;
  const int code = fi_connect(callers.ep, callers.server.data(), nullptr, 0);
  CHECK_EQ(code != 0 ? -code : await_any_event(callers.eq).error, FI_ECONNREFUSED);
}

SCENARIO(connected, receive_posted_before_connecting) {
  Op* early = nullptr;
  Buffer space;
  Node node({.caps = FI_MSG, .connected = true}, {.before_enable = [&](Node& opening) {
              CHECK_OK(fi_enable(opening.ep));
              space = opening.buffer(100);
              early = opening.recv(space);
            }});
  node.send_pattern(100, rank());
  await(early);
  space.expect(Node::peer_rank());
}

SCENARIO(connected, several_to_one_listener) {
  constexpr size_t kConnections = 8;
  Callers callers;
  std::array<fid_ep*, kConnections> endpoints{};
  for (uint8_t i = 0; rank() == 0 && i < kConnections; ++i) {
    endpoints.at(i) = i == 0 ? callers.ep : callers.open(nullptr);
    CHECK_OK(fi_connect(endpoints.at(i), callers.server.data(), &i, sizeof i));
  }
  for (size_t connected = 0; connected < kConnections;) {
    const Event event = await_any_event(callers.eq);
    if (event.type == FI_CONNREQ) {
      CHECK_OK(fi_accept(endpoints.at(event.data.at(0)) = callers.open(event.info.get()), nullptr, 0));
    } else {
      CHECK_EQ(event.type, FI_CONNECTED);
      ++connected;
    }
  }
  for (size_t i = 0; i < kConnections; ++i) {
    const Buffer memory = rank() == 0 ? callers.filled(100, i) : callers.buffer(100);
    Op* op = new_op();
    POST(rank() == 0 ? fi_send(endpoints.at(i), memory.data, memory.size, memory.desc, 0, op)
                     : fi_recv(endpoints.at(i), memory.data, memory.size, memory.desc, 0, op));
    await(op);
    memory.expect(i);
  }
}

// What was sent before the end is still received, and the other side learns of the end.
void end_connection(int leaver, const std::function<void(Node&)>& leave) {
  Node node({.caps = FI_MSG, .tx_flags = FI_TRANSMIT_COMPLETE, .connected = true});
  if (rank() == leaver) {
    node.send_pattern(100, 1);
    return leave(node);
  }
  node.recv_pattern(100, 1);
  CHECK_EQ(await_event(node.eq, FI_SHUTDOWN).subject, &node.ep->fid);
}

SCENARIO(connected, shutdown) {
  for (const int leaver : {0, 1})
    end_connection(leaver, [](Node& node) { CHECK_OK(fi_shutdown(node.ep, 0)); });
}

SCENARIO(connected, shutdown_fails_a_send_that_awaits_its_match) {
  Node node({.caps = FI_TAGGED, .connected = true});
  node.round_trip();
  meet();
  if (rank() == 1) return;
  Op* sent = node.send(node.filled(8, 1), {.tag = 7, .flags = FI_MATCH_COMPLETE});
  CHECK_OK(fi_shutdown(node.ep, 0));
  CHECK_EQ(await_any(sent).err, FI_ECANCELED);
}

SCENARIO(connected, close_is_seen_as_shutdown) {
  end_connection(0, [](Node& node) { node.close(node.ep); });
}

SCENARIO(connected, death_is_seen_as_shutdown) {
  end_connection(1, [](Node&) { vanish(); });
}

SCENARIO(connected, beside_a_connectionless_endpoint) {
  Node node({.caps = FI_MSG, .connected = true});
  const Info connectionless = find_offer({.caps = FI_MSG, .hints = [&](fi_info& hints) {
                                            hints.domain_attr->name = strdup(node.info->domain_attr->name);
                                          }});
  fid_av* av = node.open_av();
  fid_ep* second = node.open_endpoint(node.cq, av, connectionless.get());
  CHECK_OK(fi_enable(second));
  Op* sent = node.send(node.filled(100, 1),
                       {.peer = node.introduce(second, av).at(Node::peer_rank()), .ep = second});
  node.round_trip();
  node.recv_pattern(100, 1, {.ep = second});
  await(sent);
}

SCENARIO(connected, asleep_on_the_event_queue) {
  for (const bool on_descriptor : {false, true}) {
    Domain domain({.caps = FI_MSG, .connected = true});
    fi_eq_attr attr{.wait_obj = on_descriptor ? FI_WAIT_FD : FI_WAIT_UNSPEC};
    fid_eq* eq = nullptr;
    REQUIRE_OK(fi_eq_open(domain.fabric, &attr, &eq, nullptr));
    domain.own(eq);
    const Buffer entry = domain.host_buffer(1024);
    const auto sleep_until = [&](uint32_t wanted) {
      uint32_t type = 0;
      ssize_t size = 0;
      const auto woken = [&] {
        if (on_descriptor) sleep_on_descriptor(domain.fabric, &eq->fid);
        size = on_descriptor ? fi_eq_read(eq, &type, entry.data, entry.size, 0)
                             : fi_eq_sread(eq, &type, entry.data, entry.size, -1, 0);
        return size != -FI_EAGAIN;
      };
      idle_until(woken, "an event");
      CHECK(size > 0);
      CHECK_EQ(type, wanted);
    };

    const std::string server = share_bytes(rank() == 1 ? name_of(&domain.listen(eq)->fid) : "").at(1);
    if (rank() == 1) sleep_until(FI_CONNREQ);
    const Info request(rank() == 1 ? entry.at<fi_eq_cm_entry>().info : nullptr);
    fid_ep* ep = domain.open_endpoint(domain.open_cq(), nullptr, request.get());
    CHECK_OK(fi_ep_bind(ep, &eq->fid, 0));
    CHECK_OK(rank() == 1 ? fi_accept(ep, nullptr, 0) : fi_connect(ep, server.data(), nullptr, 0));
    sleep_until(FI_CONNECTED);
    CHECK_RETURNS(fi_close(&eq->fid), -FI_EBUSY);
  }
}

SCENARIO(eq, write_peek_and_read, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fi_eq_attr attr{.size = 16, .flags = FI_WRITE, .wait_obj = FI_WAIT_UNSPEC};
  fid_eq* eq = nullptr;
  REQUIRE_OK(fi_eq_open(domain.fabric, &attr, &eq, nullptr));
  domain.own(eq);
  uint32_t type = 0;
  fi_eq_entry entry{};
  for (uint64_t i = 0; i < 10; ++i) {
    entry.data = i;
    CHECK_RETURNS(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
  }
  for (uint64_t i = 0; i < 20; ++i) {
    entry = {};
    CHECK_RETURNS(i % 2 == 0 ? fi_eq_read(eq, &type, &entry, sizeof entry, FI_PEEK)
                             : fi_eq_sread(eq, &type, &entry, sizeof entry, -1, 0),
                  sizeof entry);
    CHECK_EQ(type, FI_NOTIFY);
    CHECK_EQ(entry.data, i / 2);
  }
  fi_eq_err_entry error{};
  CHECK_RETURNS(fi_eq_read(eq, &type, &entry, sizeof entry, 0), -FI_EAGAIN);
  CHECK_RETURNS(fi_eq_sread(eq, &type, &entry, sizeof entry, 5, 0), -FI_EAGAIN);
  CHECK_RETURNS(fi_eq_readerr(eq, &error, 0), -FI_EAGAIN);
}

}  // namespace
}  // namespace weft::check
