/* But for latency and stream, the kernels behave as applications do: they write a message before they send
 * it, read it when it has come, and compute between calls. */
#include "mpi_kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kDataTag = 1, kTokenTag = 2, kTrips = 10, kWindow = 64 };

static const double kLongAbsence = 2e-3;
static const double kShortAbsence = 3e-4;

void require(int condition, const char* complaint) {
  if (condition) return;
  fprintf(stderr, "mpi_bench: %s\n", complaint);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static uint64_t words(const struct side* side) { return (uint64_t)side->bytes / sizeof(uint64_t); }

static void produce(struct side* side) {
  const uint64_t value = ++side->produced;
  const uint64_t count = words(side);
  uint64_t* const out = side->out;
  for (uint64_t i = 0; i < count; ++i) out[i] = value;
}

static void expect(const struct side* side, uint64_t value) {
  uint64_t difference = 0;
  for (uint64_t i = 0; i < words(side); ++i) difference |= side->in[i] ^ value;
  require(difference == 0, "wrong data arrived");
}

static void consume(struct side* side) { expect(side, ++side->consumed); }

static void compute(double seconds) {
  const double end = MPI_Wtime() + seconds;
  while (MPI_Wtime() < end) {
  }
}

static void pass(const struct side* side, int bytes, int tag, int sender) {
  if (side->rank == sender) {
    MPI_Send(side->out, bytes, MPI_BYTE, 1 - sender, tag, MPI_COMM_WORLD);
  } else {
    MPI_Recv(side->in, bytes, MPI_BYTE, sender, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void start_passing(const struct side* side, int sender, int slot, MPI_Request* request) {
  if (side->rank == sender) {
    MPI_Isend(side->out, side->bytes, MPI_BYTE, 1 - sender, kDataTag, MPI_COMM_WORLD, request);
  } else {
    MPI_Irecv(side->in + (uint64_t)slot * words(side), side->bytes, MPI_BYTE, sender, kDataTag,
              MPI_COMM_WORLD, request);
  }
}

static void wait_for_all(int count, MPI_Request* requests) {
  MPI_Status statuses[kWindow];
  MPI_Waitall(count, requests, statuses);
}

static double start_together(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

static double latency(struct side* side) {
  const double start = MPI_Wtime();
  for (int turn = 0; turn < 2 * kTrips; ++turn) pass(side, side->bytes, kDataTag, turn % 2);
  return (MPI_Wtime() - start) / (2 * kTrips);
}

static double stream(struct side* side) {
  const double start = MPI_Wtime();
  MPI_Request requests[kWindow];
  for (int i = 0; i < kWindow; ++i) start_passing(side, 0, 0, &requests[i]);
  wait_for_all(kWindow, requests);
  pass(side, 1, kTokenTag, 1);
  return (MPI_Wtime() - start) / kWindow;
}

static double ping_pong(struct side* side) {
  const double start = MPI_Wtime();
  for (int turn = 0; turn < 2 * kTrips; ++turn) {
    const int sender = turn % 2;
    if (side->rank == sender) produce(side);
    pass(side, side->bytes, kDataTag, sender);
    if (side->rank != sender) consume(side);
  }
  return (MPI_Wtime() - start) / (2 * kTrips);
}

static double halo(struct side* side) {
  const double start = MPI_Wtime();
  for (int step = 0; step < kTrips; ++step) {
    MPI_Request requests[2];
    start_passing(side, 1 - side->rank, 0, &requests[0]);
    produce(side);
    start_passing(side, side->rank, 0, &requests[1]);
    wait_for_all(2, requests);
    consume(side);
  }
  return (MPI_Wtime() - start) / kTrips;
}

static double allreduce(struct side* side) {
  const double start = MPI_Wtime();
  for (int step = 0; step < kTrips; ++step) {
    produce(side);
    MPI_Allreduce(side->out, side->in, (int)words(side), MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    expect(side, 2 * side->produced);
  }
  return (MPI_Wtime() - start) / kTrips;
}

/* Rank 1 starts its side of some messages and computes. Rank 0 times its own side. */
static double while_away(struct side* side, int sender, int messages, double absence) {
  if (side->rank == sender) produce(side);
  MPI_Request requests[kMostAtOnce];
  /* Only a receiver that is not timed may post before the barrier, in which the data could otherwise move. */
  const int posts_early = side->rank == 1 && sender == 0;
  for (int i = 0; i < messages && posts_early; ++i) start_passing(side, sender, i, &requests[i]);
  const double start = start_together();
  for (int i = 0; i < messages && !posts_early; ++i) start_passing(side, sender, i, &requests[i]);
  if (side->rank == 1) compute(absence);
  wait_for_all(messages, requests);
  const double seconds = MPI_Wtime() - start;
  if (side->rank != sender) consume(side);
  return seconds;
}

static double busy_sender(struct side* side) { return while_away(side, 1, 1, kLongAbsence); }
static double busy_receiver(struct side* side) { return while_away(side, 0, 1, kLongAbsence); }

static double few_then_compute(struct side* side) {
  double seconds = 0;
  for (int messages = 2; messages <= kMostAtOnce; ++messages)
    seconds += while_away(side, 1, messages, kShortAbsence);
  return seconds / (kMostAtOnce - 1);
}

static void get_from_rank_1(struct side* side) {
  MPI_Get(side->in, side->bytes, MPI_BYTE, 1, 0, side->bytes, MPI_BYTE, side->window);
  MPI_Win_flush(1, side->window);
  expect(side, side->produced);
}

static void put_to_rank_1(struct side* side) {
  produce(side);
  MPI_Put(side->out, side->bytes, MPI_BYTE, 1, 0, side->bytes, MPI_BYTE, side->window);
  MPI_Win_flush(1, side->window);
}

/* Rank 1 computes for `absence`, and then waits in MPI. */
static double one_sided(struct side* side, void (*timed)(struct side*), void (*untimed)(struct side*),
                        double absence) {
  if (side->rank == 0) untimed(side);
  const double start = start_together();
  if (side->rank == 1) compute(absence);
  for (int i = 0; i < kTrips && side->rank == 0; ++i) timed(side);
  return (MPI_Wtime() - start) / kTrips;
}

static double put(struct side* side) { return one_sided(side, put_to_rank_1, get_from_rank_1, 0); }
static double get(struct side* side) { return one_sided(side, get_from_rank_1, put_to_rank_1, 0); }
static double get_from_busy(struct side* side) {
  return one_sided(side, get_from_rank_1, put_to_rank_1, kLongAbsence);
}

static const struct kernel kKernels[] = {
    {"latency", latency, 0},
    {"stream", stream, 0},
    {"ping-pong", ping_pong, 0},
    {"halo", halo, 0},
    {"allreduce", allreduce, 0},
    {"busy-sender", busy_sender, 0},
    {"busy-receiver", busy_receiver, 0},
    {"few-then-compute", few_then_compute, 0},
    {"put", put, 1},
    {"get", get, 1},
    {"get-from-busy", get_from_busy, 1},
};

const struct kernel* find_kernel(const char* name) {
  for (size_t i = 0; i < sizeof kKernels / sizeof *kKernels; ++i) {
    if (strcmp(kKernels[i].name, name) == 0) return &kKernels[i];
  }
  return NULL;
}
