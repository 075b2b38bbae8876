/* Times a kernel of mpi_kernels.c between two MPI ranks, by the method of weft bench.
 *
 *   mpi_bench RUN_MS KERNEL BYTES...
 *
 * Prints the seconds that an operation takes, a line for each size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_kernels.h"

enum { kTrialRounds = 3, kRuns = 5, kPage = 4096 };

static double mean_round(const struct kernel* kernel, struct side* side, long count) {
  double seconds = 0;
  for (long i = 0; i < count; ++i) seconds += kernel->round(side);
  return seconds / (double)count;
}

static int ascending(const void* left, const void* right) {
  const double a = *(const double*)left;
  const double b = *(const double*)right;
  return (a > b) - (a < b);
}

static double measure(const struct kernel* kernel, struct side* side, double run_seconds) {
  kernel->round(side);
  const double start = MPI_Wtime();
  mean_round(kernel, side, kTrialRounds);
  long count = 1 + (long)(run_seconds * kTrialRounds / (MPI_Wtime() - start));
  MPI_Bcast(&count, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  double runs[kRuns];
  for (int i = 0; i < kRuns; ++i) runs[i] = mean_round(kernel, side, count);
  qsort(runs, kRuns, sizeof *runs, ascending);
  return runs[kRuns / 2];
}

static uint64_t* zeroed_buffer(size_t size) {
  void* buffer = NULL;
  require(posix_memalign(&buffer, kPage, size) == 0, "no buffer of that size");
  return memset(buffer, 0, size);
}

static double measure_size(const struct kernel* kernel, int rank, int bytes, double run_seconds) {
  require(bytes > 0 && bytes % sizeof(uint64_t) == 0, "a size is a multiple of 8");
  struct side side = {.rank = rank,
                      .bytes = bytes,
                      .out = zeroed_buffer((size_t)bytes),
                      .in = zeroed_buffer((size_t)bytes * kMostAtOnce)};
  uint64_t* exposed = zeroed_buffer((size_t)bytes);
  if (kernel->one_sided) {
    MPI_Win_create(exposed, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &side.window);
    MPI_Win_lock_all(0, side.window);
  }
  const double seconds = measure(kernel, &side, run_seconds);
  if (kernel->one_sided) {
    MPI_Win_unlock_all(side.window);
    MPI_Win_free(&side.window);
  }
  free(exposed);
  free(side.in);
  free(side.out);
  return seconds;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(ranks == 2 && argc > 3, "usage, on two ranks: mpi_bench RUN_MS KERNEL BYTES...");
  const struct kernel* kernel = find_kernel(argv[2]);
  require(kernel != NULL, "there is no such kernel");

  for (int argument = 3; argument < argc; ++argument) {
    const double seconds = measure_size(kernel, rank, atoi(argv[argument]), atof(argv[1]) / 1000);
    if (rank == 0) printf("%g\n", seconds);
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
}
