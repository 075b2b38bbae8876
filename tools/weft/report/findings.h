// What a report says in words, for the terminal and the page alike. All of it is printable ASCII.
#pragma once

#include "weft/report/stragglers.h"

namespace weft::tools {

// Sentences, the weightiest first: who did not report, whether Weft was bypassed, whom the job waits for.
std::vector<std::string> conclusions(const JobReport& job, const Stragglers& stragglers);

struct Fact {
  std::string_view name;
  std::string text;
};

// The job's totals. None if it sent nothing.
std::vector<Fact> facts(const JobReport& job);

// "shm", or "shm+tcp" if the pair used both.
std::string path_of(const JobReport::Pair& pair);

}  // namespace weft::tools
