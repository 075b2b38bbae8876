// What an MPI library packs into libfabric's 64-bit tags.
#pragma once

#include <optional>
#include <string_view>

#include "weft/job/survey.h"

namespace weft::tools::why {

struct Collective {
  // Who can leave it before everyone has entered.
  enum class Shape : uint8_t {
    kAllToAll,  // Nobody.
    kToRoot,    // Anyone but the root.
    kFromRoot,  // The root, and whoever it has reached.
    kOther,
  };

  std::string_view name;
  Shape shape = Shape::kOther;
};

// A tag in the terms of the program that chose it.
struct Envelope {
  enum class Kind : uint8_t {
    kMessage,
    kAcknowledgement,  // Of a synchronous send: its sender posts a receive for it.
    kCollective,
    kUntagged,
    kInternal,  // The MPI library's own traffic.
  };
  static constexpr uint32_t kWorld = 0;
  static constexpr uint32_t kSelf = 1;
  static constexpr uint32_t kUnknown = UINT32_MAX;

  Kind kind = Kind::kMessage;
  uint32_t communicator = kWorld;
  uint64_t tag = 0;
  uint64_t ignore = 0;
  // The sender's rank in the communicator, in layouts that hold it.
  std::optional<uint32_t> source;
  Collective collective;
  // The collective is one that the MPI library calls as a step of the program's.
  bool step = false;

  [[nodiscard]] bool accepts_tag_of(const Envelope& message) const {
    return ((tag ^ message.tag) & ~ignore) == 0;
  }
};

class TagLayout {
 public:
  // The layout that fits the job's libraries and all its tags. If none does, tags are left as they are.
  explicit TagLayout(const Survey& survey);

  [[nodiscard]] bool is_mpi() const { return fields_ != nullptr; }
  // "Open MPI", "MPICH", "Intel MPI", or empty.
  [[nodiscard]] std::string_view mpi() const;
  // See collective_steps.h.
  [[nodiscard]] bool has_steps_by_host() const { return has_steps_by_host_; }
  [[nodiscard]] Envelope decode(const Snapshot::Operation& operation) const;

  struct Fields;

 private:
  const Fields* fields_ = nullptr;
  bool has_steps_by_host_ = false;
};

}  // namespace weft::tools::why
