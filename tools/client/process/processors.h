// Keeping measured processes on processors of their own.
#pragma once

#include <initializer_list>
#include <vector>

namespace weft::tools {

// Numbers from here on name no processor.
int processor_limit();
std::vector<int> allowed_processors();

// Where the client and the server run.
struct Processors {
  int client = 0;
  int server = 0;

  // Choose before pinning anything, which narrows what is allowed.
  static Processors first_allowed() {
    const std::vector<int> allowed = allowed_processors();
    return {.client = allowed[0], .server = allowed[1 % allowed.size()]};
  }
};

// For this thread, and those that it starts.
void pin_to(std::initializer_list<int> cpus);

}  // namespace weft::tools
