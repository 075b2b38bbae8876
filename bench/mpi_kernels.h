/* What mpi_bench can have two ranks do. */
#pragma once

#include <mpi.h>
#include <stdint.h>

struct side {
  int rank;
  int bytes;
  uint64_t* out;
  /* Has room for kMostAtOnce messages. */
  uint64_t* in;
  /* Over a third buffer, and locked for all, if the kernel is one-sided. */
  MPI_Win window;
  /* How often this side has produced data, and consumed the other's. */
  uint64_t produced;
  uint64_t consumed;
};

enum { kMostAtOnce = 6 };

struct kernel {
  const char* name;
  /* Returns the seconds that one operation took, as rank 0 saw it. */
  double (*round)(struct side*);
  int one_sided;
};

/* Null if there is none of that name. */
const struct kernel* find_kernel(const char* name);

/* Ends the job unless the condition holds. */
void require(int condition, const char* complaint);
