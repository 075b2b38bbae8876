#pragma once

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>

namespace weft {

// Gives this process a network of its own, with no interface up, and an empty /sys.
inline bool enter_empty_host() {
  return unshare(CLONE_NEWNS | CLONE_NEWNET) == 0 &&
         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("tmpfs", "/sys/class", "tmpfs", 0, nullptr) == 0 &&
         mount("tmpfs", "/sys/bus", "tmpfs", 0, nullptr) == 0;
}

inline bool can_make_up_hosts() {
  const pid_t child = fork();
  if (child == 0) _exit(enter_empty_host() ? 0 : 1);
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// For use in a fresh process. `attributes` are the files of /sys/class and /sys/bus, with their contents.
inline void make_up_host(const std::map<std::string, std::string>& attributes) {
  if (!enter_empty_host()) throw std::runtime_error("cannot make namespaces");
  for (const auto& [name, text] : attributes) {
    const std::filesystem::path path = "/sys/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
}

}  // namespace weft
