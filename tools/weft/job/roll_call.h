// Putting a job's answers together: one member for each process, named as well as can be.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/job/survey.h"

namespace weft::tools {

class RollCall {
 public:
  // `own_pid` is the number that the process knows itself by.
  void add_local(Member member, pid_t own_pid);
  // An answer over the network, which shows one endpoint of its process.
  void add_answer(const std::string& address, Snapshot snapshot);
  void add_absent(const std::string& address, Member::State state);
  void add_address_vector(const std::vector<Snapshot::Contact>& entries);

  // Whether asking at `address` would add nothing.
  [[nodiscard]] bool accounts_for(const std::string& address) const;

  Survey finish() &&;

 private:
  // A host and a pid there.
  using ProcessName = std::pair<std::string, pid_t>;

  void learn_from(const Snapshot& snapshot, size_t member);
  [[nodiscard]] std::optional<size_t> member_at(const std::string& address) const;
  void number_by_address_vector();
  void add_absentee(const std::string& address, Member::State state);
  void name_by_elimination();

  Survey survey_;
  std::map<std::string, size_t> by_address_;
  std::map<ProcessName, size_t> by_name_;
  // What others know about an address, from its greetings.
  std::map<std::string, Snapshot::Peer> hearsay_;
  std::map<std::string, Member::State> absent_;
  // The addresses of the longest one, by index.
  std::map<uint64_t, std::string> address_vector_;
};

}  // namespace weft::tools
