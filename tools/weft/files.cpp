#include "weft/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/failure.h"
#include "base/os/descriptor.h"

namespace weft::tools {

std::string read_rest(int fd) {
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t size = read(fd, block.data(), block.size())) {
    if (size < 0) fail_errno("reading a file");
    text.append(block.data(), static_cast<size_t>(size));
  }
  return text;
}

std::optional<std::string> read_file(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  try {
    return read_rest(Descriptor(fd, path).get());
  } catch (const Failure&) {
    return std::nullopt;  // a file of /proc or /sys fails to read once its subject has gone
  }
}

}  // namespace weft::tools
