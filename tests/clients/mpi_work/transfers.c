// Point-to-point transfers of every size and shape.

#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "sections.h"

// A ring at sizes around the usual inject, eager and rendezvous limits: once with the receive
// posted first, once with the message arriving first. Send buffers are wiped on completion.
void test_p2p(void) {
  static const int sizes[] = {0,    1,    8,    63,    64,    65,    128,    129, 256,    257,
                              1024, 4096, 4097, 16384, 16385, 65536, 262145, MIB, 8 * MIB};
  for (int i = 0; i < COUNT(sizes); ++i)
    for (int late = 0; late < 2; ++late) {
      int n = sizes[i], tag = 2 * i + late;
      unsigned char *out = filled(n, me + 8 * tag), *in = blank(n + 5);
      MPI_Request request;
      MPI_Status status;
      if (late) {
        MPI_Isend(out, n, MPI_BYTE, right, tag, MPI_COMM_WORLD, &request);
        MPI_Probe(left, tag, MPI_COMM_WORLD, &status);
        CHECK_STATUS(&status, left, tag, n);
        MPI_Recv(in, n + 5, MPI_BYTE, left, tag, MPI_COMM_WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        memset(out, 0, n);
      } else {
        MPI_Irecv(in, n + 5, MPI_BYTE, left, tag, MPI_COMM_WORLD, &request);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, left, 999, NULL, 0, MPI_BYTE, right, 999, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Send(out, n, MPI_BYTE, right, tag, MPI_COMM_WORLD);
        memset(out, 0, n);
        MPI_Wait(&request, &status);
      }
      CHECK_STATUS(&status, left, tag, n);
      CHECK(holds(in, n, left + 8 * tag), "%d bytes differ (late receive: %d)", n, late);
      free(out);
      free(in);
    }
}

void test_self(void) {
  for (int n = 1; n <= MIB; n *= 32) {
    unsigned char *out = filled(n, n), *in = blank(n);
    MPI_Status status;
    MPI_Sendrecv(out, n, MPI_BYTE, me, 1, in, n, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &status);
    CHECK_STATUS(&status, me, 1, n);
    CHECK(holds(in, n, n), "%d bytes differ", n);
    free(out);
    free(in);
  }
}

void test_ssend(void) {
  static const int sizes[] = {0, 8, 5000, MIB};
  for (int i = 0; i < COUNT(sizes); ++i) {
    int n = sizes[i], done;
    unsigned char *out = filled(n, me), *in = blank(n), *again = blank(n);
    MPI_Request request;
    MPI_Status status;
    MPI_Issend(out, n, MPI_BYTE, right, i, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done, "%d bytes completed before the receive was posted", n);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(in, n, MPI_BYTE, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_STATUS(&status, left, i, n);
    MPI_Irecv(again, n, MPI_BYTE, left, 50, MPI_COMM_WORLD, &request);
    MPI_Ssend(out, n, MPI_BYTE, right, 50, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    CHECK_STATUS(&status, left, 50, n);
    CHECK(holds(in, n, left) && holds(again, n, left), "%d bytes differ", n);
    free(out);
    free(in);
    free(again);
  }
}

// The receiver gets MPI_ERR_TRUNCATE and no overrun, the sender succeeds, and the next message
// is unharmed.
void test_truncation(void) {
  static const int sizes[] = {32, 3000, 12000, MIB};
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int i = 0; i < COUNT(sizes); ++i)
    for (int late = 0; late < 2; ++late) {
      int n = sizes[i], room = n / 2, kind, next = -1;
      unsigned char *out = filled(n, me), *in = blank(n);
      MPI_Request send, receive;
      if (!late) MPI_Irecv(in, room, MPI_BYTE, left, 1, comm, &receive);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Isend(out, n, MPI_BYTE, right, 1, comm, &send);
      if (late) {
        MPI_Probe(left, 1, comm, MPI_STATUS_IGNORE);
        MPI_Irecv(in, room, MPI_BYTE, left, 1, comm, &receive);
      }
      MPI_Error_class(MPI_Wait(&receive, MPI_STATUS_IGNORE), &kind);
      CHECK(kind == MPI_ERR_TRUNCATE, "%d into %d bytes (late receive: %d): error class %d", n, room, late,
            kind);
      CHECK(untouched(in + room, n - room + GUARD), "%d into %d bytes overran the buffer", n, room);
      MPI_Error_class(MPI_Wait(&send, MPI_STATUS_IGNORE), &kind);
      CHECK(kind == MPI_SUCCESS, "sender of %d bytes (late receive: %d): error class %d", n, late, kind);
      MPI_Sendrecv(&me, 1, MPI_INT, right, 2, &next, 1, MPI_INT, left, 2, comm, MPI_STATUS_IGNORE);
      CHECK(next == left, "the message after %d truncated bytes holds %d", n, next);
      free(out);
      free(in);
    }
  MPI_Comm_free(&comm);
}

// Strided on both sides with different strides: many small blocks, then a few large ones (which
// an MPI may hand over as an iovec). Then an array of structures.
void test_datatypes(void) {
  static const int shapes[][2] = {{3, 1}, {5000, 3}, {2, 40000}, {4, 9000}, {40, 2000}};
  for (int k = 0; k < COUNT(shapes); ++k) {
    int blocks = shapes[k][0], width = shapes[k][1], from = width + 2, to = width + 5, bad = 0;
    int *out = allocate(sizeof(int) * blocks * from), *in = allocate(sizeof(int) * blocks * to);
    MPI_Datatype sent, received;
    MPI_Type_vector(blocks, width, from, MPI_INT, &sent);
    MPI_Type_commit(&sent);
    MPI_Type_vector(blocks, width, to, MPI_INT, &received);
    MPI_Type_commit(&received);
    for (int i = 0; i < blocks * from; ++i) out[i] = 8 * i + me + 1;
    MPI_Sendrecv(out, 1, sent, right, k, in, 1, received, left, k, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < blocks * to; ++i)
      bad += in[i] != (i % to < width ? 8 * (i / to * from + i % to) + left + 1 : 0);
    CHECK(!bad, "%d blocks of %d: %d values differ", blocks, width, bad);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
    free(out);
    free(in);
  }
  struct particle {
    double x;
    char kind;
  };
  struct particle out[500], in[500] = {{0, 0}};
  MPI_Datatype fields, particle;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(double)},
                         (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &fields);
  MPI_Type_create_resized(fields, 0, sizeof *out, &particle);
  MPI_Type_commit(&particle);
  for (int i = 0; i < 500; ++i) out[i] = (struct particle){i + me / 8.0, i % 100};
  MPI_Sendrecv(out, 500, particle, right, 9, in, 500, particle, left, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 500; ++i)
    CHECK(in[i].x == i + left / 8.0 && in[i].kind == i % 100, "particle %d differs", i);
  MPI_Type_free(&fields);
  MPI_Type_free(&particle);
}
