/* Latency, rate and bandwidth between two MPI ranks, by the method of weft bench.
 *
 *   mpi_bench RUN_MS latency|stream BYTES...
 *
 * Prints the seconds a message takes, a line for each size. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kDataTag = 1, kTokenTag = 2, kTrips = 10, kWindow = 64, kTrialRounds = 3, kRuns = 5 };

struct side {
  int rank;
  char* data;
  int bytes;
};

/* Runs one round and returns how many messages it timed. */
typedef int round_function(const struct side*);

static void pass(const struct side* side, void* data, int bytes, int tag, int sender) {
  if (side->rank == sender) {
    MPI_Send(data, bytes, MPI_BYTE, 1 - sender, tag, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, bytes, MPI_BYTE, sender, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static int bounce(const struct side* side) {
  for (int turn = 0; turn < 2 * kTrips; ++turn) pass(side, side->data, side->bytes, kDataTag, turn % 2);
  return 2 * kTrips;
}

static int stream(const struct side* side) {
  MPI_Request requests[kWindow];
  MPI_Status statuses[kWindow];
  for (int i = 0; i < kWindow; ++i) {
    if (side->rank == 0) {
      MPI_Isend(side->data, side->bytes, MPI_BYTE, 1, kDataTag, MPI_COMM_WORLD, &requests[i]);
    } else {
      MPI_Irecv(side->data, side->bytes, MPI_BYTE, 0, kDataTag, MPI_COMM_WORLD, &requests[i]);
    }
  }
  MPI_Waitall(kWindow, requests, statuses);
  char token = 0;
  pass(side, &token, 1, kTokenTag, 1);
  return kWindow;
}

static double mean_round(round_function* round, const struct side* side, long count) {
  const double start = MPI_Wtime();
  for (long i = 0; i < count; ++i) round(side);
  return (MPI_Wtime() - start) / (double)count;
}

static int ascending(const void* left, const void* right) {
  const double a = *(const double*)left;
  const double b = *(const double*)right;
  return (a > b) - (a < b);
}

static double measure(round_function* round, const struct side* side, double run_seconds) {
  const int messages = round(side);
  long count = 1 + (long)(run_seconds / mean_round(round, side, kTrialRounds));
  MPI_Bcast(&count, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  double runs[kRuns];
  for (int i = 0; i < kRuns; ++i) runs[i] = mean_round(round, side, count);
  qsort(runs, kRuns, sizeof *runs, ascending);
  return runs[kRuns / 2] / messages;
}

static void require(int condition, const char* complaint) {
  if (condition) return;
  fprintf(stderr, "mpi_bench: %s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static char payload_byte(int index) { return (char)(index % 251 + 1); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  struct side side = {0};
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &side.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(ranks == 2 && argc > 3, "usage, on two ranks: mpi_bench RUN_MS latency|stream BYTES...");
  round_function* round = strcmp(argv[2], "latency") == 0 ? bounce : stream;
  require(round == bounce || strcmp(argv[2], "stream") == 0, "the pattern is latency or stream");

  for (int argument = 3; argument < argc; ++argument) {
    side.bytes = atoi(argv[argument]);
    require(side.bytes > 0 && posix_memalign((void**)&side.data, 4096, (size_t)side.bytes) == 0,
            "no buffer of that size");
    for (int i = 0; i < side.bytes; ++i) side.data[i] = side.rank == 0 ? payload_byte(i) : 0;
    const double seconds = measure(round, &side, atof(argv[1]) / 1000);
    for (int i = 0; i < side.bytes; ++i) require(side.data[i] == payload_byte(i), "wrong data arrived");
    if (side.rank == 0) printf("%g\n", seconds);
    free(side.data);
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
}
