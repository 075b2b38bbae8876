#include "weft/job/listeners.h"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/failure.h"
#include "base/text.h"
#include "weft/files.h"
#include "weft/job/process.h"

namespace weft::tools {
namespace {

// Each takes a descriptor.
constexpr size_t kMostQuestionsAtOnce = 256;
constexpr off_t kLongestSnapshot = off_t{256} << 20;

std::set<InspectionSocket::Owner> socket_owners() {
  const std::string table = read_file("/proc/net/unix").value_or("");
  std::set<InspectionSocket::Owner> owners;
  for (const std::string_view row : split(table, '\n')) {
    // An abstract name is listed last, with an @ before it.
    if (const auto owner = InspectionSocket::owner_of(row.substr(row.find('@') + 1))) owners.insert(*owner);
  }
  return owners;
}

class LocalQuestion {
 public:
  using Outcome = LocalReply::Outcome;

  LocalQuestion(const LocalListener& listener, InspectionSocket::Word word, Clock::duration time_limit)
      : reply{
            listener.pid, Outcome::kSilent,
            fmt::format("did not answer within {:g} s", std::chrono::duration<double>(time_limit).count())} {
    if (HostProcess(listener.pid).stopped()) {
      end(Outcome::kStopped,
          "is stopped by a signal or a debugger, and can answer only once it is continued");
      return;
    }
    try {
      socket_ = InspectionSocket::connect(listener.owner);
      if (!socket_->ask(word)) socket_.reset();
    } catch (const Failure& failure) {
      if (failure.code() != FI_ECONNREFUSED) throw;
      end(Outcome::kGone, "has closed its last domain");
    }
  }

  // Negative once it is over.
  [[nodiscard]] int descriptor() const { return socket_ ? socket_->descriptor() : -1; }

  void take_answer() {
    const auto letter = socket_->receive(true);
    if (!letter) return end(Outcome::kGone, "has closed its last domain");
    if (letter->sender.pid != reply.pid)
      return end(Outcome::kRefused, fmt::format("has process {} answer in its place", letter->sender.pid));
    if (letter->word == InspectionSocket::kRefused)
      return end(Outcome::kRefused,
                 fmt::format("answers only its own user, {}, and root", letter->sender.uid));
    if (!letter->file || lseek(letter->file.get(), 0, SEEK_SET) != 0)
      return end(Outcome::kSilent, "could not write a snapshot; FI_LOG_LEVEL=warn makes it say why");
    // Root asks everyone's processes, and any of them may be something else than it seems.
    struct stat file {};
    if (fstat(letter->file.get(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > kLongestSnapshot)
      return end(Outcome::kRefused, "answers with something that is no snapshot");
    std::string text(file.st_size, '\0');
    text.resize(std::max<ssize_t>(read(letter->file.get(), text.data(), text.size()), 0));
    std::ranges::replace_if(
        text, [](unsigned char letter) { return letter < ' ' && letter != '\n'; }, '?');
    end(Outcome::kAnswered, std::move(text));
  }

  LocalReply reply;

 private:
  void end(Outcome outcome, std::string text) {
    reply.outcome = outcome;
    reply.text = std::move(text);
    socket_.reset();
  }

  std::optional<InspectionSocket> socket_;
};

void await_answers(std::span<LocalQuestion> questions, Clock::time_point deadline) {
  const auto is_open = [](const LocalQuestion& question) { return question.descriptor() >= 0; };
  while (std::ranges::any_of(questions, is_open)) {
    std::vector<pollfd> watched;
    for (const LocalQuestion& question : questions)
      watched.push_back({.fd = question.descriptor(), .events = POLLIN});
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (poll(watched.data(), watched.size(), static_cast<int>(std::max<int64_t>(left.count(), 0))) == 0)
      return;
    for (size_t i = 0; i < questions.size(); ++i) {
      if (watched[i].revents != 0) questions[i].take_answer();
    }
  }
}

}  // namespace

std::vector<LocalListener> find_listeners() {
  const uint64_t ours = HostProcess(getpid()).namespace_of("pid").value_or(0);
  std::vector<LocalListener> listeners;
  std::set<InspectionSocket::Owner> in_containers;
  for (const InspectionSocket::Owner& owner : socket_owners()) {
    if (owner.pid_namespace == ours || owner.pid_namespace == 0) {
      listeners.push_back({owner.pid, owner});
    } else {
      in_containers.insert(owner);
    }
  }
  if (!in_containers.empty()) {
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
      const HostProcess process(parse_integer<pid_t>(entry.path().filename().native()).value_or(0));
      const auto theirs = process.namespace_of("pid");
      if (!theirs) continue;
      if (const InspectionSocket::Owner owner{*theirs, process.own_pid()}; in_containers.contains(owner))
        listeners.push_back({process.pid(), owner});
    }
  }
  std::ranges::sort(listeners, {}, &LocalListener::pid);
  return listeners;
}

std::vector<LocalReply> ask_listeners(std::span<const LocalListener> listeners,
                                      InspectionSocket::Word question, Clock::duration time_limit) {
  std::vector<LocalReply> replies;
  while (replies.size() < listeners.size()) {
    const auto rest = listeners.subspan(replies.size());
    std::vector<LocalQuestion> questions;
    for (const LocalListener& listener : rest.first(std::min(rest.size(), kMostQuestionsAtOnce)))
      questions.emplace_back(listener, question, time_limit);
    await_answers(questions, Clock::now() + time_limit);
    for (LocalQuestion& asked : questions) replies.push_back(std::move(asked.reply));
  }
  return replies;
}

}  // namespace weft::tools
