// What the processes of `weft run` do so that they neither outlive it nor hold on to what is the command's.
#pragma once

#include <sys/types.h>

namespace weft::tools {

// In a child of `parent`: SIGKILL follows the parent's end.
void die_with(pid_t parent);

// Closes every descriptor that came through exec, but stderr. Stdin and stdout become /dev/null.
void release_inherited_descriptors();

}  // namespace weft::tools
