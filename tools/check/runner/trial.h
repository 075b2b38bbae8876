// Runs one case: starts its sides, holds their meetings, keeps the time and judges how they end.
#pragma once

#include <string>
#include <vector>

#include "check/check.h"
#include "check/runner/note_socket.h"
#include "check/runner/result.h"
#include "check/scenario.h"

namespace weft::check {

struct Host {
  NoteSocket agent;
  std::string command;
};

// Sides are dealt out to the hosts in turn. Throws std::runtime_error when a host is lost.
Result run_case(const Case& which, const std::vector<Host>& hosts, const Options& options);

}  // namespace weft::check
