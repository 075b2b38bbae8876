// Completion queues: formats, error entries, blocking reads and wait objects.
#include <atomic>
#include <chrono>
#include <thread>

#include "check/fixture/node.h"
#include "client/control/socket_calls.h"

namespace weft::check {
namespace {

constexpr uint64_t kTag = 0x31;
constexpr int kShortWaitMs = 20;

// Two entries at a time show that they are laid out at the format's own size.
template <class Entry>
void read_in_format(fi_cq_format format) {
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS, .cq_data = 4}, {.cq = cq_attr(format)});
  std::array<Op*, 2> ops{new_op(), new_op()};
  for (Op* op : ops) {
    const Buffer memory = node.buffer(24);
    const Envelope envelope{.tag = kTag, .flags = rank() == 0 ? FI_REMOTE_CQ_DATA : 0, .data = 9, .op = op};
    const auto attempt = [&] {
      static_cast<void>(fi_cq_read(node.cq, nullptr, 0));
      return rank() == 0 ? node.try_send(whole(memory), envelope) : node.try_recv(whole(memory), envelope);
    };
    POST(attempt());
  }

  const Buffer entries = node.host_buffer(2 * sizeof(Entry));
  size_t count = 0;
  const auto read_both = [&] {
    const ssize_t got = fi_cq_read(node.cq, &entries.at<Entry>(count), 2 - count);
    if (got != -FI_EAGAIN) CHECK(got > 0);
    count += got > 0 ? got : 0;
    return count == 2;
  };
  until(read_both, "two completions");
  CHECK_RETURNS(fi_cq_read(node.cq, entries.data, 1), -FI_EAGAIN);

  const bool swapped = entries.at<Entry>(0).op_context == ops[1];
  for (size_t i = 0; i < 2; ++i) {
    const Entry& entry = entries.at<Entry>(i);
    CHECK_EQ(entry.op_context, ops.at(swapped ? 1 - i : i));
    if constexpr (requires { entry.flags; })
      CHECK_BITS(entry.flags, FI_TAGGED | (rank() == 0 ? FI_SEND : FI_RECV));
    if (rank() == 0) continue;
    if constexpr (requires { entry.len; }) CHECK_EQ(entry.len, 24);
    if constexpr (requires { entry.data; }) CHECK_EQ(entry.data, 9);
    if constexpr (requires { entry.tag; }) CHECK_EQ(entry.tag, kTag);
  }
  meet_driving(node.cq);
}

SCENARIO(cq, format_context) { read_in_format<fi_cq_entry>(FI_CQ_FORMAT_CONTEXT); }

SCENARIO(cq, format_msg) { read_in_format<fi_cq_msg_entry>(FI_CQ_FORMAT_MSG); }

SCENARIO(cq, format_data) { read_in_format<fi_cq_data_entry>(FI_CQ_FORMAT_DATA); }

SCENARIO(cq, format_tagged) { read_in_format<fi_cq_tagged_entry>(FI_CQ_FORMAT_TAGGED); }

SCENARIO(cq, error_entry, .sides = {1}) {
  Node node({.caps = FI_TAGGED}, {.cq = cq_attr(FI_CQ_FORMAT_CONTEXT)});
  fi_cq_entry entry{};
  fi_cq_err_entry error{};
  CHECK_RETURNS(fi_cq_readerr(node.cq, &error, 0), -FI_EAGAIN);

  Op* op = node.recv(node.buffer(8), {.tag = kTag});
  CHECK_OK(fi_cancel(&node.ep->fid, op));
  until([&] { return fi_cq_read(node.cq, &entry, 1) != -FI_EAGAIN; }, "the error");
  CHECK_RETURNS(fi_cq_read(node.cq, &entry, 1), -FI_EAVAIL);

  const Buffer detail = node.host_buffer(4);
  error.err_data = detail.data;
  error.err_data_size = detail.size;
  CHECK_RETURNS(fi_cq_readerr(node.cq, &error, 0), 1);
  CHECK_EQ(error.op_context, op);
  CHECK_EQ(error.err, FI_ECANCELED);
  CHECK(error.err_data_size == 0 || (error.err_data == detail.data && error.err_data_size <= detail.size));
  const Buffer text = node.host_buffer(200);
  const void* data = error.err_data_size > 0 ? error.err_data : nullptr;
  const char* sentence = fi_cq_strerror(node.cq, error.prov_errno, data, text.data, text.size);
  CHECK(sentence != nullptr && *sentence != '\0');
  CHECK_RETURNS(fi_cq_read(node.cq, &entry, 1), -FI_EAGAIN);
}

SCENARIO(cq, one_for_each_direction) {
  Domain domain({.caps = FI_MSG});
  fid_cq* sends = domain.open_cq();
  fid_cq* receives = domain.open_cq();
  fid_av* av = domain.open_av();
  fid_ep* ep = domain.open_endpoint(nullptr, av);
  CHECK_OK(fi_ep_bind(ep, &sends->fid, FI_TRANSMIT));
  CHECK_OK(fi_ep_bind(ep, &receives->fid, FI_RECV));
  CHECK_OK(fi_enable(ep));
  const fi_addr_t peer = domain.introduce(ep, av).at(Node::peer_rank());
  const Buffer out = domain.filled(8, 1);
  const Buffer in = domain.buffer(8);
  Op* sent = new_op();
  Op* received = new_op();
  POST(fi_recv(ep, in.data, in.size, in.desc, FI_ADDR_UNSPEC, received));
  POST(fi_send(ep, out.data, out.size, out.desc, peer, sent));
  CHECK_EQ(await(sent).queue, sends);
  CHECK_EQ(await(received).queue, receives);
}

SCENARIO(cq, shared_by_endpoints) {
  Node node({.caps = FI_MSG});
  fid_ep* second = node.open_endpoint(node.cq, node.av);
  CHECK_OK(fi_enable(second));
  const fi_addr_t peers_second = node.introduce(second, node.av).at(Node::peer_rank());
  std::vector<Op*> sends{node.send(node.filled(kLarge, 1), {.peer = peers_second}),
                         node.send(node.filled(100, 2), {.ep = second})};
  node.recv_pattern(kLarge, 1, {.ep = second});
  node.recv_pattern(100, 2);
  await_all(sends);
}

SCENARIO(cq, source_is_absent_unless_known) {
  Node node({.caps = FI_MSG | FI_SOURCE}, {.av = av_attr(FI_AV_TABLE), .introduced = false});
  const std::string receiver = share_bytes(name_of(&node.ep->fid)).at(1);
  if (rank() == 0) node.send_pattern(8, 1, {.peer = node.insert(node.av, receiver)});
  if (rank() == 1) CHECK_EQ(node.recv_pattern(8, 1).source, FI_ADDR_NOTAVAIL);
}

// Side 1 blocks, by the given means, while side 0 makes first contact and sends messages of every size.
void receive_asleep(fi_wait_obj wait,
                    const std::function<ssize_t(Node&, fi_cq_tagged_entry&)>& sleep_and_read) {
  Node node({.caps = FI_MSG}, {.cq = cq_attr(FI_CQ_FORMAT_UNSPEC, wait)});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    if (rank() == 0) {
      settle();
      node.send_pattern(size, 1);
      continue;
    }
    const Buffer space = node.buffer(size);
    Op* op = node.recv(space);
    meet_idle();
    fi_cq_tagged_entry entry{};
    ssize_t count = 0;
    idle_until([&] { return (count = sleep_and_read(node, entry)) != -FI_EAGAIN; }, "a blocking read");
    CHECK_RETURNS(count, 1);
    CHECK_EQ(entry.op_context, op);
    space.expect(1);
  }
}

ssize_t blocking_read(Node& node, fi_cq_tagged_entry& entry) {
  return fi_cq_sread(node.cq, &entry, 1, nullptr, -1);
}

SCENARIO(cq, blocking_read, .connected = true) { receive_asleep(FI_WAIT_UNSPEC, blocking_read); }

SCENARIO(cq, blocking_read_on_descriptor) { receive_asleep(FI_WAIT_FD, blocking_read); }

SCENARIO(cq, blocking_read_on_condition, .connected = true) {
  receive_asleep(FI_WAIT_MUTEX_COND, blocking_read);
}

SCENARIO(cq, blocking_read_yielding) { receive_asleep(FI_WAIT_YIELD, blocking_read); }

SCENARIO(cq, wait_descriptor, .connected = true) {
  receive_asleep(FI_WAIT_FD, [](Node& node, fi_cq_tagged_entry& entry) {
    sleep_on_descriptor(node.fabric, &node.cq->fid);
    return fi_cq_read(node.cq, &entry, 1);
  });
}

SCENARIO(cq, wait_descriptor_list) {
  receive_asleep(FI_WAIT_POLLFD, [](Node& node, fi_cq_tagged_entry& entry) {
    fid* queue = &node.cq->fid;
    fi_wait_pollfd list{};
    CHECK_RETURNS(fi_control(queue, FI_GETWAIT, &list), -FI_ETOOSMALL);
    std::vector<pollfd> descriptors(list.nfds);
    list.fd = descriptors.data();
    CHECK_OK(fi_control(queue, FI_GETWAIT, &list));
    if (fi_trywait(node.fabric, &queue, 1) == 0) tools::poll_sockets(descriptors, tools::kForEver);
    return fi_cq_read(node.cq, &entry, 1);
  });
}

SCENARIO(cq, blocking_read_reports_source) {
  Node node({.caps = FI_MSG | FI_SOURCE}, {.cq = cq_attr(FI_CQ_FORMAT_UNSPEC, FI_WAIT_UNSPEC)});
  if (rank() == 0) return node.send_pattern(8, 1);
  node.recv(node.buffer(8));
  fi_cq_tagged_entry entry{};
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  CHECK_RETURNS(fi_cq_sreadfrom(node.cq, &entry, 1, &source, nullptr, -1), 1);
  CHECK_EQ(source, node.peer);
}

SCENARIO(cq, blocking_read_times_out, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.cq = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_UNSPEC)});
  fi_cq_tagged_entry entry{};
  CHECK_RETURNS(fi_cq_sread(node.cq, &entry, 1, nullptr, 0), -FI_EAGAIN);
  const auto start = std::chrono::steady_clock::now();
  CHECK_RETURNS(fi_cq_sread(node.cq, &entry, 1, nullptr, kShortWaitMs), -FI_EAGAIN);
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(kShortWaitMs / 2));

  CHECK_OK(fi_cancel(&node.ep->fid, node.recv(node.buffer(8))));
  CHECK_RETURNS(fi_cq_sread(node.cq, &entry, 1, nullptr, -1), -FI_EAVAIL);
}

SCENARIO(cq, signal_wakes_a_reader, .sides = {1}) {
  Node node({.caps = FI_MSG, .threading = FI_THREAD_SAFE},
            {.cq = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_UNSPEC)});
  std::atomic<bool> woken = false;
  std::thread reader([&] {
    fi_cq_tagged_entry entry{};
    CHECK_RETURNS(fi_cq_sread(node.cq, &entry, 1, nullptr, -1), -FI_EAGAIN);
    woken = true;
  });
  settle();
  const auto signal = [&] {
    CHECK_OK(fi_cq_signal(node.cq));
    return woken.load();
  };
  idle_until(signal, "the reader to wake");
  reader.join();
}

SCENARIO(cq, trywait_sees_unread_entries, .sides = {1}) {
  Node node({.caps = FI_MSG}, {.cq = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_FD)});
  fi_wait_obj kind = FI_WAIT_NONE;
  CHECK_OK(fi_control(&node.cq->fid, FI_GETWAITOBJ, &kind));
  CHECK_EQ(kind, FI_WAIT_FD);
  fid* queue = &node.cq->fid;
  CHECK_OK(fi_cancel(&node.ep->fid, node.recv(node.buffer(8))));
  fi_cq_tagged_entry entry{};
  until([&] { return fi_cq_read(node.cq, &entry, 1) == -FI_EAVAIL; }, "the error");
  CHECK_RETURNS(fi_trywait(node.fabric, &queue, 1), -FI_EAGAIN);

  // Once all is read the descriptor must fall quiet, or its user would spin.
  fi_cq_err_entry error{};
  CHECK_RETURNS(fi_cq_readerr(node.cq, &error, 0), 1);
  int descriptor = -1;
  CHECK_OK(fi_control(queue, FI_GETWAIT, &descriptor));
  const auto quiet = [&] {
    CHECK_RETURNS(fi_cq_read(node.cq, &entry, 1), -FI_EAGAIN);
    return fi_trywait(node.fabric, &queue, 1) == 0 &&
           !tools::await_socket(descriptor, tools::Awaited::kInput, {});
  };
  until(quiet, "the descriptor to fall quiet");
}

// Reading no entries drives progress; FI_RM_ENABLED forbids losing the entries that pile up meanwhile.
SCENARIO(cq, small_queue_loses_nothing) {
  constexpr size_t kMessages = 40;
  Node node({.caps = FI_MSG}, {.cq = cq_attr(FI_CQ_FORMAT_UNSPEC, FI_WAIT_NONE, 4)});
  std::vector<Op*> ops;
  for (size_t i = 0; i < kMessages; ++i) {
    ops.push_back(rank() == 0 ? node.send(node.filled(8, i)) : node.recv(node.buffer(8)));
  }
  meet_driving(node.cq);
  await_all(ops);
}

}  // namespace
}  // namespace weft::check
