#include "weft/report/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/os/file.h"
#include "weft/job/snapshot.h"

namespace weft::tools {
namespace {

// Lies beside its destination, so that it can be renamed to it, and is removed unless it was.
class Draft {
 public:
  Draft(const std::filesystem::path& destination, const std::string& attempt)
      : name_(destination.parent_path() / ".weft-XXXXXX"),
        file_(mkostemp(name_.data(), O_CLOEXEC), attempt) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(name_.c_str()); }

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] const char* name() const { return name_.c_str(); }

 private:
  std::string name_;
  Descriptor file_;
};

mode_t permissions_for(const std::filesystem::path& path) {
  if (struct stat existing{}; stat(path.c_str(), &existing) == 0) return existing.st_mode & ACCESSPERMS;
  const mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : attempt_("cannot write " + printable(path)), path_(path) {
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || !path_.has_filename())) fail_errno(attempt_);
  // The names of our own descriptors may lead to a file that the job writes too.
  if (exists &&
      (!S_ISREG(existing.st_mode) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/"))) {
    stream_ = {open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC), attempt_};
    return;
  }
  if (exists && access(path.c_str(), W_OK) != 0) fail_errno(attempt_);
  path_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  const Draft trial(path_, attempt_);
}

void OutputFile::write(std::string_view text) const {
  if (stream_) {
    if (!write_all(stream_.get(), text)) fail_errno(attempt_);
    return;
  }
  const Draft draft(path_, attempt_);
  // Some file systems have no permissions to set.
  fchmod(draft.descriptor(), permissions_for(path_));
  if (!write_all(draft.descriptor(), text) || fsync(draft.descriptor()) != 0 ||
      rename(draft.name(), path_.c_str()) != 0) {
    fail_errno(attempt_);
  }
}

}  // namespace weft::tools
