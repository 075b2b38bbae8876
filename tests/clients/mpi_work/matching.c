// Which receive a message meets: order, wildcards, probes, cancellation and deep queues.

#include <stdlib.h>

#include "checks.h"
#include "sections.h"

// Small messages must not overtake large ones, and a message goes to the oldest receive that
// fits it, whichever wildcards that receive has.
void test_order(void) {
  enum { EACH = 24, LARGE = 300000 };
  static const int sizes[] = {LARGE, 4, 20000, 0};
  if (me) {
    MPI_Request request[EACH];
    unsigned char* out[EACH];
    for (int i = 0; i < EACH; ++i) {
      out[i] = filled(sizes[i % 4], me + 8 * i);
      MPI_Isend(out[i], sizes[i % 4], MPI_BYTE, 0, 100 - i, MPI_COMM_WORLD, &request[i]);
    }
    for (int i = 0; i < EACH; ++i) {
      MPI_Wait(&request[i], MPI_STATUS_IGNORE);
      free(out[i]);
    }
  } else {
    int next[MAX_RANKS] = {0};
    for (int k = 0; k < EACH * (ranks - 1); ++k) {
      unsigned char* in = blank(LARGE);
      MPI_Status status;
      MPI_Recv(in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      int from = status.MPI_SOURCE > 0 && status.MPI_SOURCE < ranks ? status.MPI_SOURCE : 1, i = next[from]++;
      CHECK_STATUS(&status, from, 100 - i, sizes[i % 4]);
      CHECK(holds(in, sizes[i % 4], from + 8 * i), "message %d from %d differs", i, from);
      free(in);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  int got[16];
  MPI_Request request[16];
  for (int i = 0; i < 16; ++i)
    MPI_Irecv(&got[i], 1, MPI_INT, i & 1 ? MPI_ANY_SOURCE : left, i & 2 ? MPI_ANY_TAG : 7, MPI_COMM_WORLD,
              &request[i]);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 16; ++i) MPI_Send(&i, 1, MPI_INT, right, 7, MPI_COMM_WORLD);
  for (int i = 0; i < 16; ++i) {
    MPI_Wait(&request[i], MPI_STATUS_IGNORE);
    CHECK(got[i] == i, "receive %d got message %d", i, got[i]);
  }
  int *largest, found;
  MPI_Status status;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &found);
  MPI_Sendrecv(&me, 1, MPI_INT, right, *largest, got, 1, MPI_INT, left, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  CHECK_STATUS(&status, left, *largest, sizeof me);
}

// Three messages share a tag. Two are claimed, a plain receive must then get the third, and the
// claimed ones are collected in reverse.
void test_probe(void) {
  static const int sizes[] = {16, 9000, 2 * MIB};
  for (int turn = 0; turn < 3; ++turn) {
    int n[3], found;
    unsigned char *out[3], *in[3];
    MPI_Request request[3];
    MPI_Message claimed[2];
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 77, MPI_COMM_WORLD, &found, &status);
    CHECK(!found, "Iprobe found a message nobody sent");
    MPI_Improbe(left, 77, MPI_COMM_WORLD, &found, claimed, &status);
    CHECK(!found, "Improbe found a message nobody sent");
    for (int i = 0; i < 3; ++i) {
      n[i] = sizes[(turn + i) % 3];
      out[i] = filled(n[i], me + 8 * i);
      in[i] = blank(n[i]);
      MPI_Isend(out[i], n[i], MPI_BYTE, right, turn, MPI_COMM_WORLD, &request[i]);
    }
    do MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    while (!found);
    CHECK_STATUS(&status, left, turn, n[0]);
    for (int i = 0; i < 2; ++i) {
      MPI_Mprobe(i ? left : MPI_ANY_SOURCE, turn, MPI_COMM_WORLD, &claimed[i], &status);
      CHECK_STATUS(&status, left, turn, n[i]);
    }
    for (int i = 2; i >= 0; --i) {
      if (i == 2) {
        MPI_Recv(in[i], n[i], MPI_BYTE, left, turn, MPI_COMM_WORLD, &status);
      } else {
        MPI_Mrecv(in[i], n[i], MPI_BYTE, &claimed[i], &status);
      }
      CHECK_STATUS(&status, left, turn, n[i]);
      CHECK(holds(in[i], n[i], left + 8 * i), "message %d of %d bytes differs", i, n[i]);
    }
    for (int i = 0; i < 3; ++i) {
      MPI_Wait(&request[i], MPI_STATUS_IGNORE);
      free(out[i]);
      free(in[i]);
    }
  }
}

// Every other receive is cancelled; the rest must take the messages in order.
void test_cancel(void) {
  int got[8], cancelled;
  MPI_Request request[8];
  MPI_Status status;
  for (int i = 0; i < 8; ++i) {
    got[i] = -1;
    MPI_Irecv(&got[i], 1, MPI_INT, i & 2 ? MPI_ANY_SOURCE : left, 5, MPI_COMM_WORLD, &request[i]);
  }
  for (int i = 0; i < 8; i += 2) {
    MPI_Cancel(&request[i]);
    MPI_Wait(&request[i], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled, "receive %d was not cancelled", i);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 1; i < 8; i += 2) MPI_Send(&i, 1, MPI_INT, right, 5, MPI_COMM_WORLD);
  for (int i = 1; i < 8; i += 2) MPI_Wait(&request[i], MPI_STATUS_IGNORE);
  for (int i = 0; i < 8; ++i) CHECK(got[i] == (i & 1 ? i : -1), "receive %d holds %d", i, got[i]);
}

// 2000 messages with distinct tags, received last first, before or after they are sent.
static void crowd(int receives_first) {
  enum { N = 2000 };
  static int out[N], in[N];
  static MPI_Request sends[N], receives[N];
  for (int step = 0; step < 2; ++step) {
    if (step == receives_first) {
      for (int i = 0; i < N; ++i) {
        out[i] = 8 * i + me;
        MPI_Isend(&out[i], 1, MPI_INT, right, i, MPI_COMM_WORLD, &sends[i]);
      }
    } else {
      for (int i = N; i--;) {
        in[i] = -1;
        MPI_Irecv(&in[i], 1, MPI_INT, left, i, MPI_COMM_WORLD, &receives[i]);
      }
    }
    if (!step && !receives_first) MPI_Probe(left, N - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  for (int i = 0; i < N; ++i) {
    MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
    MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
    CHECK(in[i] == 8 * i + left, "tag %d holds %d", i, in[i]);
  }
}

void test_unexpected(void) { crowd(0); }
void test_preposted(void) { crowd(1); }

// The same tag on several communicators with different rank orders, received in reverse.
void test_comms(void) {
  enum { N = 4 };
  MPI_Comm comm[N];
  MPI_Request request[N];
  int out[N], rank, size;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm[0]);
  MPI_Comm_dup(comm[0], &comm[1]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &comm[2]);
  MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, &comm[3]);
  for (int i = 0; i < N; ++i) {
    MPI_Comm_rank(comm[i], &rank);
    MPI_Comm_size(comm[i], &size);
    out[i] = 100 * i + rank;
    MPI_Isend(&out[i], 1, MPI_INT, (rank + 1) % size, 3, comm[i], &request[i]);
  }
  for (int i = N; i--;) {
    int got;
    MPI_Status status;
    MPI_Comm_rank(comm[i], &rank);
    MPI_Comm_size(comm[i], &size);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm[i], &status);
    CHECK_STATUS(&status, (rank + size - 1) % size, 3, sizeof got);
    CHECK(got == 100 * i + (rank + size - 1) % size, "communicator %d delivered %d", i, got);
  }
  for (int i = 0; i < N; ++i) {
    MPI_Wait(&request[i], MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm[i]);
  }
}
