// A transport without a kernel. It does all that link.h allows, at the worst moments that dice can find.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "base/event/poller.h"
#include "dice.h"
#include "transport/resume/resuming_port.h"

namespace weft::simulation {

class SimulatedPort;
struct Pipe;

struct Network {
  explicit Network(Dice& dice) : dice(dice), salt(dice.next()) {}

  Dice& dice;
  // Decides which transport's thresholds apply between two addresses.
  uint64_t salt;
  std::map<uint64_t, SimulatedPort*> ports;
  // The port, by its serial number, that each session's first call went to.
  std::map<resume::Token, uint64_t> first_called;
  uint64_t serials = 0;
  // One connection in so many breaks at some byte, if it is of a kind that can be resumed.
  size_t frail_one_in = SIZE_MAX;
};

class SimulatedPort final : public Port, private Task {
 public:
  SimulatedPort(Network& network, Poller& poller, const Address& address);
  ~SimulatedPort() override;

  [[nodiscard]] Address address() const override { return address_; }
  [[nodiscard]] Poller& own_poller() const override { return poller(); }
  void listen() override {}
  // Once for each lane, in their order. A link goes to the lane that its first frame names, or else to the
  // first.
  void accept_with(Acceptor& acceptor) override { acceptors_.push_back(&acceptor); }
  // Returns those that had them before.
  std::vector<Acceptor*> hand_links_to(std::vector<Acceptor*> acceptors) {
    return std::exchange(acceptors_, std::move(acceptors));
  }
  void accept_waiting() noexcept override;
  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const override;

  [[nodiscard]] resume::Options resume_options(uint8_t lane) const;
  // Resets one of the resumable connections of its poller.
  void break_a_connection();

  // Returns the port's serial number.
  uint64_t knock(std::shared_ptr<Pipe> pipe) {
    backlog_.push_back(std::move(pipe));
    return serial_;
  }
  // What SIGKILL does to the port and to every link of its poller.
  void sever();

 private:
  bool poll() override;
  void on_failure(const Failure& /*failure*/) noexcept override {}
  void stop_listening();

  Network& network_;
  Address address_;
  std::vector<Acceptor*> acceptors_;
  uint64_t serial_ = ++network_.serials;
  // Shared with the sessions, which outlive the port.
  std::shared_ptr<bool> severed_ = std::make_shared<bool>();
  std::deque<std::shared_ptr<Pipe>> backlog_;
};

}  // namespace weft::simulation
