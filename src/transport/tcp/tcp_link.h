#pragma once

#include "base/net/address.h"
#include "transport/link.h"
#include "transport/redial.h"
#include "transport/stream/frame_parser.h"

namespace weft::tcp {

// Frames over a tcp connection. The first frame after a pause is written at once; those that follow in
// a burst are gathered, and leave in one write at the next round, which the progress thread makes if the
// program does not. One read yields many frames, and large payloads are read in place.
class TcpLink final : public Link {
 public:
  // The dialing end.
  TcpLink(Poller& poller, const Address& peer, Clock::duration grace);
  // The accepting end.
  TcpLink(Poller& poller, Descriptor socket);

  bool send(Bytes header, Bytes payload, bool more) override;
  void finish() override;

 private:
  enum class State { kPausing, kConnecting, kOpen, kFinishing, kShutDown };

  bool take_input() override;
  bool poll() override;
  bool on_ready(Readiness events) override;
  void on_timer() override;
  void rest() override;

  void connect();
  void check_connection();
  void on_connect_error(int error);
  void open();

  // Whether it read anything, and whether there may be more.
  struct ReadResult {
    bool any = false;
    bool filled = false;
  };
  ReadResult read_once();
  bool read_several(int reads);
  [[noreturn]] void fail_connection(int error) const;

  void gather(const FramePrefix& prefix, Bytes header, Bytes payload);
  void write_through(const FramePrefix& prefix, Bytes header, Bytes payload);
  size_t write(std::span<iovec> pieces);
  void flush();
  void after_write();
  bool offer_room();
  [[nodiscard]] bool can_flush() const;
  bool flush_gathered();
  void settle();
  void continue_finishing();

  State state_;
  // Whether the socket is read on every round, without waiting for a sweep.
  bool hot_ = false;
  bool in_burst_ = false;
  // Whether frames of the burst are waiting for the next round.
  bool gathering_ = false;
  bool socket_full_ = false;
  bool user_blocked_ = false;
  bool heard_frame_ = false;
  bool dialed_;
  int write_error_ = 0;
  uint32_t idle_polls_ = 0;
  // Since it turned hot.
  uint32_t direct_reads_ = 0;
  Clock::time_point last_write_;
  ByteQueue unsent_;
  FrameParser parser_;

  Address peer_;
  Redial redial_;
};

}  // namespace weft::tcp
