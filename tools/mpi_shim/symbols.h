// Finding the functions that the shim stands in front of.
#pragma once

#define WEFT_INTERPOSE extern "C" [[gnu::visibility("default")]]

namespace weft::mpi_shim {

// The definition that the program would have got without the shim, or null.
void* find_next(const char* name);

// The same, but it ends the process if there is none, as the loader would have.
void* next_definition(const char* name);

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(next_definition(name));
}

// The name of the loaded file that holds `address`. Empty if there is none.
const char* file_at(const void* address);

}  // namespace weft::mpi_shim
