#include "engine/endpoint/endpoint.h"
#include "engine/session/connection_listener.h"
#include "input.h"
#include "puppet.h"

namespace weft::fuzz {
namespace {

enum class Role { kAccepts, kDials, kListens, kConnects };

class Outcomes final : public ConnectionObserver {
 public:
  void on_connected(Bytes user_data) override { note(user_data); }
  void on_not_connected(const Failure& /*cause*/, std::optional<Bytes> user_data) noexcept override {
    require(count++ == 0, "a connection has one outcome");
    require(!user_data || user_data->size() <= limits::kConnectionDataSize, "user data is bounded");
  }
  void on_disconnected() noexcept override { require(count == 1, "only a connection can be lost"); }

  void note(Bytes user_data) {
    require(count++ == 0 && user_data.size() <= limits::kConnectionDataSize,
            "a greeting is taken once, and bounded");
  }

  int count = 0;
};

}  // namespace

// The first frames of a link, at each of the four kinds of end that it can have, with and without a key.
void run(Input input) {
  const auto role = static_cast<Role>(input.byte() % 4);
  const bool keyed = input.flag();
  static Poller poller;  // so that its timer's descriptors are opened once
  PuppetLink* link = nullptr;
  PuppetPort port(poller, kTcpTraits, keyed, link);
  Outcomes outcomes;
  AddressTable book(0, false);
  RegionTable regions;
  TxContext tx(kCoreLog, 1);
  MatchQueue queue(kCoreLog);
  Endpoint endpoint({.incarnation = 1, .connection = role == Role::kConnects ? &outcomes : nullptr}, regions,
                    kCoreLog);
  endpoint.directory.use_address_table(book);
  queue.attach(endpoint.rx);
  if (role != Role::kConnects) endpoint.peers().open(port, port.address());
  ConnectionListener listener(kCoreLog, [&](IncomingConnection incoming) {
    require(incoming.hello.name.well_formed(), "a caller has a name");
    outcomes.note(incoming.user_data);
    reject(std::move(incoming), poller, {});
  });

  const Address peer = Address::named("peer");
  switch (role) {
    case Role::kAccepts: endpoint.peers().on_link(port.open(false)); break;
    case Role::kDials: endpoint.initiator.post(tx, Send{book.insert(peer)}, {}); break;
    case Role::kListens: listener.on_link(port.open(false)); break;
    case Role::kConnects: endpoint.connection().connect(port, port.address(), peer, {}); break;
  }
  while (link != nullptr && !input.empty()) {
    switch (input.byte() % 4) {
      case 0: run_dry(poller); break;
      case 1: link->set_room(input.flag()); break;
      default:
        const std::vector<std::byte> header = raw_header(input);
        link->say(header, std::vector<std::byte>(input.number() % 1000));
    }
    for (const Session& session : endpoint.sessions().all())
      require(!keyed || !session.greeted(), "nothing is acted on without the key");
  }
  if (link != nullptr) link->hang_up();
  run_dry(poller);
  require(!keyed || role != Role::kListens || outcomes.count == 0, "nobody calls without the key");
  require(role != Role::kConnects || outcomes.count == 1, "a connection has an outcome");
  require(poller.tasks().empty() && tx.operations.taken() == 0, "nothing outlasts the link");
}

}  // namespace weft::fuzz
