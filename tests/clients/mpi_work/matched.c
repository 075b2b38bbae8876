// What MPI_Mprobe and MPI_Mrecv must do beyond plain bytes: acknowledge, and scatter.

#include <stdlib.h>

#include "checks.h"
#include "sections.h"

static void claim(bool blocking, int source, int tag, MPI_Comm comm, MPI_Message* message) {
  if (blocking) {
    MPI_Mprobe(source, tag, comm, message, MPI_STATUS_IGNORE);
    return;
  }
  for (int found = 0; !found;) MPI_Improbe(source, tag, comm, &found, message, MPI_STATUS_IGNORE);
}

static void take(bool blocking, void* buffer, int count, MPI_Datatype type, MPI_Message* message,
                 MPI_Status* status) {
  if (blocking) {
    MPI_Mrecv(buffer, count, type, message, status);
  } else {
    MPI_Request request;
    MPI_Imrecv(buffer, count, type, message, &request);
    MPI_Wait(&request, status);
  }
  CHECK(*message == MPI_MESSAGE_NULL, "the message handle was not cleared");
}

// All turns use one tag, so an acknowledgement too many would end the next turn's send early.
static void synchronous_sends(void) {
  static const int sizes[] = {0, 8, 5000, MIB};
  MPI_Comm reversed;  // its ranks are not the world's
  MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &reversed);
  const int from = ranks - 1 - left, to = ranks - 1 - right;
  for (int turn = 0; turn < 4 * COUNT(sizes); ++turn) {
    const bool blocking = turn & 1, wildcards = turn & 2;
    int n = sizes[turn / 4], done;
    unsigned char *out = filled(n, me), *in = blank(n);
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Send(NULL, 0, MPI_BYTE, to, 7, reversed);
    MPI_Issend(out, n, MPI_BYTE, to, 7, reversed, &request);
    claim(blocking, from, 7, reversed, &message);
    take(blocking, NULL, 0, MPI_BYTE, &message, &status);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done, "%d bytes completed before they were matched", n);
    MPI_Barrier(MPI_COMM_WORLD);
    claim(blocking, wildcards ? MPI_ANY_SOURCE : from, wildcards ? MPI_ANY_TAG : 7, reversed, &message);
    take(blocking, in, n, MPI_BYTE, &message, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_STATUS(&status, from, 7, n);
    CHECK(holds(in, n, left), "%d bytes differ", n);
    free(out);
    free(in);
  }
  MPI_Comm_free(&reversed);
}

// Receives `sent` ints into three elements of `type`, and compares with what MPI_Recv makes of them.
static void scatter(MPI_Datatype type, int sent) {
  enum { ROOM = 64 };
  int out[ROOM];
  for (int i = 0; i < ROOM; ++i) out[i] = 8 * i + me;
  MPI_Type_commit(&type);
  for (int blocking = 0; blocking < 2; ++blocking) {
    int expected[ROOM], in[ROOM], bad = 0;
    for (int i = 0; i < ROOM; ++i) expected[i] = in[i] = -i;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Sendrecv(out, sent, MPI_INT, right, 8, expected, 3, type, left, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Issend(out, sent, MPI_INT, right, 9, MPI_COMM_WORLD, &request);
    claim(blocking, left, 9, MPI_COMM_WORLD, &message);
    take(blocking, in, 3, type, &message, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_STATUS(&status, left, 9, sent * (int)sizeof(int));
    for (int i = 0; i < ROOM; ++i) bad += in[i] != expected[i];
    CHECK(!bad, "%d of %d ints differ", bad, sent);
  }
  MPI_Type_free(&type);
}

static void scattered_receives(void) {
  static const int counts[] = {0, 4, 7, 12};  // an element has four
  for (int i = 0; i < COUNT(counts); ++i) {
    MPI_Datatype type, pair;
    MPI_Type_vector(2, 2, 5, MPI_INT, &type);
    scatter(type, counts[i]);
    MPI_Type_create_indexed_block(4, 1, (int[]){3, 2, 1, 0}, MPI_INT, &type);  // no gaps, but backwards
    scatter(type, counts[i]);
    MPI_Type_contiguous(4, MPI_INT, &type);
    scatter(type, counts[i]);
    MPI_Type_vector(2, 1, 3, MPI_INT, &pair);
    MPI_Type_contiguous(2, pair, &type);
    MPI_Type_free(&pair);
    scatter(type, counts[i]);
  }
}

void test_matched(void) {
  synchronous_sends();
  scattered_receives();
}
