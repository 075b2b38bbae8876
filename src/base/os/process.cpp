#include "base/os/process.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <cerrno>

namespace weft {

ProcessId process_id() { return getpid(); }

UserId user_id() { return geteuid(); }

std::string_view program_name() { return program_invocation_short_name; }

const char* const* environment_entries() { return environ; }

bool is_privileged() { return getauxval(AT_SECURE) != 0; }

void run_in_forked_children(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

}  // namespace weft
