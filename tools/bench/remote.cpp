#include "bench/remote.h"

#include <sys/socket.h>

#include "client/library.h"

namespace weft::tools {
namespace {

constexpr std::string_view kSessionGreeting = "Weft session 1";
constexpr std::string_view kJobGreeting = "Weft job 1";
constexpr Seconds kLongestJob{86'400};

}  // namespace

void serve_client(uint16_t port, const Request& own, int processor) {
  const std::string library = describe_library();
  Listener listener(own.source, port, AF_UNSPEC);
  fmt::print("listening on port {}\n", listener.port());
  std::fflush(stdout);

  Line session = listener.accept();
  session.greet(kSessionGreeting);
  session.send_text(library);
  session.set_patience(kLongestJob);
  try {
    // The client says a word before each job, which also ends the last one if that hangs.
    for (session.receive_text();;) {
      const Child server([&](Line& /*to_parent*/) {
        Line line = listener.accept();
        line.greet(kJobGreeting);
        pin_to({processor});
        serve_job(line, own);
      });
      session.receive_text();
    }
  } catch (const HangUp&) {
    fmt::print("the client has finished\n");
  }
}

RemoteServer::RemoteServer(std::string host, uint16_t port)
    : host_(std::move(host)), port_(port), session_(Line::connect(host_, port, AF_UNSPEC)) {
  session_.greet(kSessionGreeting);
  library_ = session_.receive_text();
}

Measurement RemoteServer::start(const BenchJob& job, int processor) {
  session_.send_text("job");
  return {job.patience, [&](const Measurement::Emit& emit) {
            Line line = Line::connect(host_, port_, AF_UNSPEC);
            line.greet(kJobGreeting);
            pin_to({processor});
            run_job(job, line, emit);
          }};
}

}  // namespace weft::tools
