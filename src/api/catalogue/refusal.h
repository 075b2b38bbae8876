// Why fi_getinfo found nothing, and how loudly to say so.
#pragma once

#include <string>
#include <vector>

namespace weft {

class Refusal {
 public:
  void add(const char* provider, std::string sentence) {
    reasons_.push_back({provider, std::move(sentence)});
  }

  void warn() const;

  // For a request that is expected to fail. It is logged at info, and again at warn when the process exits if
  // it was the last such and the program never opened a fabric.
  void hold_back() &&;

  static void on_fabric_opened();

 private:
  struct Reason {
    // A copy, since a plug-in may have been cleaned up by the time of exit.
    std::string provider;
    std::string sentence;
  };

  std::vector<Reason> reasons_;
};

}  // namespace weft
