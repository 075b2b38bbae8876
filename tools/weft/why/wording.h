// Phrases about ranks and their waits, in MPI's terms where the job uses MPI.
#pragma once

#include <string>

#include "weft/why/wait_graph.h"

namespace weft::tools::why {

class Wording {
 public:
  explicit Wording(const WaitGraph& graph) : graph_(graph) {}

  // "rank 2", or for a process that has none its pid or address.
  [[nodiscard]] std::string name(size_t index) const;
  // "rank 2 (n7, pid 8334)"
  [[nodiscard]] std::string full_name(size_t index) const;
  // "ranks 0-3, 7"
  [[nodiscard]] std::string names(const Indexes& indexes) const;
  // The same with their hosts, and for one rank its full name.
  [[nodiscard]] std::string full_names(const Indexes& indexes) const;
  // "3 ranks"
  [[nodiscard]] std::string count(size_t ranks) const;

  // What follows "waits": "in MPI_Barrier on MPI_COMM_WORLD", "to receive tag 7 from rank 2 on
  // MPI_COMM_WORLD".
  [[nodiscard]] std::string wait(const Wait& wait) const;
  // The same without what differs between ranks that do the same: peers, tags and sizes.
  [[nodiscard]] std::string kind_of_wait(const Wait& wait) const;
  // "tag 7"
  [[nodiscard]] std::string tag(const Envelope& envelope) const;
  // "MPI", or "libfabric".
  [[nodiscard]] std::string_view library() const;

 private:
  [[nodiscard]] std::string on_communicator(const Envelope& envelope) const;

  const WaitGraph& graph_;
};

// "MPI_Barrier"
std::string collective_name(const Envelope& envelope);
// "MPI_COMM_WORLD", or "communicator 3".
std::string communicator_name(uint32_t communicator);
// "1.5 s", "312 s"
std::string duration(double seconds);
std::string capitalised(std::string sentence);

// The form of a verb that agrees with `subjects`.
inline std::string_view agreeing(const Indexes& subjects, std::string_view one, std::string_view many) {
  return subjects.size() == 1 ? one : many;
}

}  // namespace weft::tools::why
