#include "client/process/child.h"

#include "base/os/process.h"
#include "client/process/program.h"

namespace weft::tools {

Ending Ending::by_exit(int status) { return {status, fmt::format("exit status {}", status)}; }

void Child::play(const std::function<void(Line&)>& body, Line& line) {
  std::exit(run_program(program_name().data(), [&] {
    try {
      body(line);
      return EXIT_SUCCESS;
    } catch (const HangUp&) {
      return EXIT_FAILURE;  // the side that left has said why
    }
  }));
}

const Ending& Child::finish() {
  constexpr std::chrono::seconds kTimeToEnd{10};
  if (!ending_) line_.hang_up();
  while (!ending_) {
    ending_ = wait(kTimeToEnd);
    if (!ending_) kill();
  }
  return *ending_;
}

}  // namespace weft::tools
