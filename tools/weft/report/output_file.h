// A file that is named before a job starts and written when it has ended.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/os/descriptor.h"

namespace weft::tools {

class OutputFile {
 public:
  // Fails if the path cannot be written. Creates nothing and changes nothing.
  explicit OutputFile(const std::string& path);

  // A file that exists is replaced only once all of `text` is safe.
  void write(std::string_view text) const;

  // Absolute, with links resolved.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::string attempt_;
  std::filesystem::path path_;
  // For a device or a pipe, which cannot be replaced.
  Descriptor stream_;
};

}  // namespace weft::tools
