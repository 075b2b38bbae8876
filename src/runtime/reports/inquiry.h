// A tool's side of asking endpoints on any host for their snapshots.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>

#include "runtime/reports/tool_poller.h"

namespace weft {

class Inquiry {
 public:
  enum class Outcome {
    kAnswered,
    // Its host took the call, and it said nothing: it is probably stopped.
    kSilent,
    // Nothing listens at its address.
    kGone,
    // Its host did not answer. Over udp, a stopped process looks the same.
    kUnreachable,
    // It answers nobody, or cannot be asked over its transport.
    kDenied
  };

  struct Reply {
    std::string contact;
    Outcome outcome;
    // JSON if it has answered, and otherwise a sentence.
    std::string text;
  };

  explicit Inquiry(Clock::duration time_limit_for_each);
  ~Inquiry();

  // Returns at once. Questions run side by side, as far as there are descriptors.
  void ask(std::string contact, bool want_contacts);
  // Waits. Empty once every question has had its reply.
  std::optional<Reply> next();

 private:
  class Call;
  struct Question {
    std::string contact;
    bool want_contacts;
  };

  void start_calls();
  void start_call(const Question& question);

  const Clock::duration time_limit_;
  // The job's authorisation key, which only contacts from this host bring along.
  std::string key_;
  ToolPoller poller_;
  std::deque<Question> unasked_;
  std::list<Call> calls_;
  std::deque<Reply> replies_;
};

}  // namespace weft
