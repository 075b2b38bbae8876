// MPI programs that hang, each by one of the usual mistakes, for `weft why` to explain.
//
//   mpi_hang MISTAKE
//
// It needs at least 8 ranks. Each prints its rank and process id just before the mistake. Ranks that have no
// part in it go on to a barrier.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLarge = 8 << 20, kMostRanks = 1024 };

static int rank;
static int ranks;
static int value;
static int values[2][kMostRanks];

static void send_to(int peer, int tag) { MPI_Send(&value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD); }

static void receive_from(int peer, int tag) {
  MPI_Recv(&value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void allreduce(MPI_Comm comm) { MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, comm); }

static void tag_mismatch(void) {
  if (rank == 2) send_to(5, 8);
  if (rank == 5) receive_from(2, 7);
}

static void wrong_source(void) {
  if (rank == 2) send_to(5, 7);
  if (rank == 5) receive_from(3, 7);
}

static void wrong_destination(void) {
  if (rank == 2) send_to(4, 7);
  if (rank == 5) receive_from(2, 7);
}

static void wrong_communicator(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == 2) MPI_Send(&value, 1, MPI_INT, 5, 7, copy);
  if (rank == 5) receive_from(2, 7);
}

static void skipped_allreduce(void) {
  if (rank != 2) allreduce(MPI_COMM_WORLD);
}

static void skipped_alltoall(void) {
  if (rank != 2) MPI_Alltoall(values[0], 1, MPI_INT, values[1], 1, MPI_INT, MPI_COMM_WORLD);
}

static void skipped_bcast(void) {
  if (rank != 2) MPI_Bcast(&value, 1, MPI_INT, 2, MPI_COMM_WORLD);
}

static void skipped_reduce(void) {
  if (rank != 2) MPI_Reduce(values[0], values[1], 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void skipped_in_half(void) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank < ranks / 2, rank, &half);
  if (rank != 2) allreduce(half);
}

static void skipped_iallreduce(void) {
  if (rank == 2) return;
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void head_to_head(void) {
  static char buffer[kLarge];
  if (rank != 2 && rank != 5) return;
  MPI_Send(buffer, kLarge, MPI_CHAR, 7 - rank, 7, MPI_COMM_WORLD);
  MPI_Recv(buffer, kLarge, MPI_CHAR, 7 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void synchronous_sends(void) {
  if (rank != 2 && rank != 5) return;
  MPI_Ssend(&value, 1, MPI_INT, 7 - rank, 7, MPI_COMM_WORLD);
  receive_from(7 - rank, 7);
}

static void cycle(void) {
  if (rank == 1) receive_from(4, 7);
  if (rank == 4) receive_from(6, 7);
  if (rank == 6) receive_from(1, 7);
}

static void any_source(void) {
  if (rank == 5) receive_from(MPI_ANY_SOURCE, 7);
}

static void probe(void) {
  if (rank == 2) send_to(5, 8);
  if (rank == 5) MPI_Probe(2, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void waitall(void) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Irecv(values[0], 1, MPI_INT, left, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(values[1], 1, MPI_INT, right, 2, MPI_COMM_WORLD, &requests[1]);
  send_to(left, 2);
  if (rank != 2) send_to(right, 1);
  MPI_Waitall(2, requests, statuses);
}

static void spins(void) {
  for (volatile int for_ever = rank == 5; for_ever;) {
  }
  allreduce(MPI_COMM_WORLD);
}

static void sleeps(void) {
  while (rank == 5) pause();
  allreduce(MPI_COMM_WORLD);
}

static void early_finalize(void) {
  if (rank != 2) return allreduce(MPI_COMM_WORLD);
  MPI_Finalize();
  exit(EXIT_SUCCESS);
}

// No mistake: the ranks take turns to keep the others waiting.
static void none(void) {
  for (int turn = 0;; turn = (turn + 1) % ranks) {
    if (rank == turn) usleep(100000);
    allreduce(MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
#define MISTAKE(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*make)(void);
  } kMistakes[] = {
      MISTAKE(tag_mismatch),
      MISTAKE(wrong_source),
      MISTAKE(wrong_destination),
      MISTAKE(wrong_communicator),
      MISTAKE(skipped_allreduce),
      MISTAKE(skipped_alltoall),
      MISTAKE(skipped_bcast),
      MISTAKE(skipped_reduce),
      MISTAKE(skipped_in_half),
      MISTAKE(skipped_iallreduce),
      MISTAKE(head_to_head),
      MISTAKE(synchronous_sends),
      MISTAKE(cycle),
      MISTAKE(any_source),
      MISTAKE(probe),
      MISTAKE(waitall),
      MISTAKE(spins),
      MISTAKE(sleeps),
      MISTAKE(early_finalize),
      MISTAKE(none),
  };
  for (size_t i = 0; argc == 2 && i < sizeof kMistakes / sizeof *kMistakes; ++i) {
    if (strcmp(argv[1], kMistakes[i].name) != 0) continue;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 8 || ranks > kMostRanks) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    printf("rank %d is %d\n", rank, getpid());
    fflush(stdout);
    kMistakes[i].make();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
  }
  fputs("usage: mpi_hang MISTAKE\n", stderr);
  return EXIT_FAILURE;
}
