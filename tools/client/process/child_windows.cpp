#include <fmt/core.h>

#include <cstdio>

#include "base/failure.h"
#include "base/os/windows/socket.h"
#include "client/control/socket_calls_windows.h"
#include "client/process/child.h"

namespace weft::tools {
namespace {

// It is followed by the name of the role.
constexpr std::string_view kRoleOption = "--as-child";

// Winsock does not know a socket that was merely inherited. So the child reads on its stdin how to make its
// own.
void send_socket(HANDLE pipe, int socket, DWORD process) {
  WSAPROTOCOL_INFOW facts{};
  DWORD written = 0;
  if (WSADuplicateSocketW(socket, process, &facts) != 0 ||
      WriteFile(pipe, &facts, sizeof facts, &written, nullptr) == 0)
    windows::fail_last_error("cannot give a process its socket");
}

// -1 if no more come.
int receive_socket() {
  WSAPROTOCOL_INFOW facts{};
  DWORD size = 0;
  if (ReadFile(GetStdHandle(STD_INPUT_HANDLE), &facts, sizeof facts, &size, nullptr) == 0 ||
      size != sizeof facts)
    return -1;
  return static_cast<int>(WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &facts, 0,
                                     WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
}

void let_children_inherit(HANDLE handle, bool inherit) {
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, inherit ? HANDLE_FLAG_INHERIT : 0);
}

// Its processes end when its last handle closes.
windows::Handle create_job() {
  windows::Handle job(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{
      .BasicLimitInformation = {.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE}};
  if (!job ||
      SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits) == 0)
    windows::fail_last_error("cannot create a job");
  return job;
}

}  // namespace

// A socket that closes with its process is reset, which destroys what the other end has yet to read. So the
// parent holds the child's ends too, and shuts them once it has gone.
struct Child::Process {
  windows::Handle job = create_job();
  windows::Handle handle;
  InheritedFd line;
  InheritedFd output;
  std::optional<windows::SignalCallback> on_end;
};

void Role::play_if_asked(std::span<char*> arguments) {
  if (arguments.size() != 3 || arguments[1] != kRoleOption) return;
  const Role* role = first_;
  while (role != nullptr && std::string_view(role->name) != arguments[2]) role = role->next_;
  if (role == nullptr) return;

  // A crash is reported by the parent, and not in a window that waits for a click.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  windows::start_winsock();
  Line line{InheritedFd(receive_socket())};
  Child::shared_with_parent_ = receive_socket();
  Child::play(role->body, line);
}

Child::Child(const Role& role, const ChildOptions& options) : process_(std::make_shared<Process>()) {
  Process& child = *process_;
  InheritedFd ours;
  std::tie(ours, child.line) = socket_pair();
  line_ = Line(std::move(ours));
  HANDLE reading = nullptr;
  HANDLE writing = nullptr;
  if (CreatePipe(&reading, &writing, nullptr, 2 * sizeof(WSAPROTOCOL_INFOW)) == 0)
    windows::fail_last_error("cannot make a pipe");
  const windows::Handle its_input(reading);
  const windows::Handle to_its_input(writing);
  let_children_inherit(reading, true);
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = reading,
                     .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                     .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
  if (options.captures_output) {
    std::tie(output_, child.output) = stream_pair();
    start.hStdOutput = start.hStdError = reinterpret_cast<HANDLE>(intptr_t{child.output.get()});
    let_children_inherit(start.hStdOutput, true);
  }

  const std::wstring program = windows::widen(windows::path_of_module(nullptr));
  std::wstring command = windows::widen(fmt::format("weft {} {}", kRoleOption, role.name));
  std::fflush(nullptr);
  PROCESS_INFORMATION started{};
  if (CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &start,
                     &started) == 0)
    windows::fail_last_error("cannot start a process");
  child.handle.reset(started.hProcess);
  CloseHandle(started.hThread);
  if (options.captures_output) let_children_inherit(start.hStdOutput, false);

  // It starts no process of its own before it has its line.
  AssignProcessToJobObject(child.job.get(), started.hProcess);
  send_socket(writing, child.line.get(), started.dwProcessId);
  if (options.shared_socket >= 0) send_socket(writing, options.shared_socket, started.dwProcessId);
  const auto shut_its_ends = [&child] {
    shut_down(child.line, Direction::kWriting);
    shut_down(child.output, Direction::kWriting);
  };
  child.on_end.emplace(started.hProcess, shut_its_ends, windows::SignalCallback::Times::kOnce);
}

size_t Child::read_output(std::span<char> room) const {
  return receive_some(output_, room.data(), room.size());
}

void Child::kill() { TerminateProcess(process_->handle.get(), STATUS_CONTROL_C_EXIT); }

std::optional<Ending> Child::wait(std::chrono::milliseconds limit) {
  HANDLE process = process_->handle.get();
  if (WaitForSingleObject(process, static_cast<DWORD>(limit.count())) == WAIT_TIMEOUT) return std::nullopt;
  DWORD code = 0;
  GetExitCodeProcess(process, &code);
  // The codes of exceptions have their top bit set.
  if (code <= INT32_MAX) return Ending::by_exit(static_cast<int>(code));
  return Ending{-1, code == STATUS_CONTROL_C_EXIT ? "a kill" : fmt::format("exception {:#x}", code)};
}

// No child inherits what this process has loaded.
std::string ask_child(const std::function<std::string()>& question) { return question(); }

}  // namespace weft::tools
