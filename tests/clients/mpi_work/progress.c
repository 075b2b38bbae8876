// Progress while a rank stays out of MPI, and while several threads are inside it.

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "checks.h"
#include "sections.h"

// Rank 0 makes a few small blocking sends on a connection already in use, then stays out of MPI
// until rank 1 says, by removing a file, that it has them all. The standard allows an MPI to
// fail this, but programs that send and then compute lose their overlap if it does.
void test_send_and_leave(void) {
  char path[] = "/tmp/mpi_work.XXXXXX";
  if (!me) close(mkstemp(path));
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
  int visible = me > 1 || !access(path, F_OK), got;
  MPI_Allreduce(MPI_IN_PLACE, &visible, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (!visible) skipped = "ranks 0 and 1 share no /tmp";
  if (visible && me < 2)
    MPI_Sendrecv(&me, 1, MPI_INT, !me, 0, &got, 1, MPI_INT, !me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (visible && me == 0) {
    for (int i = 0; i < 8; ++i) MPI_Send(&i, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    for (int ms = 0; ms < 3000 && !access(path, F_OK); ++ms) usleep(1000);
    CHECK(access(path, F_OK), "small sends were still undelivered after 3 s outside MPI");
  }
  for (int i = 0; visible && me == 1 && i < 8; ++i) {
    MPI_Recv(&got, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(got == i, "message %d holds %d", i, got);
  }
  if (me < 2) unlink(path);
}

static void* thread_ring(void* argument) {
  static const int sizes[] = {8, 2000, 100000};
  int tag = (int)(intptr_t)argument;
  for (int i = 0; i < 12; ++i) {
    int n = sizes[(i + tag) % 3], seed = 8 * (4 * i + tag);
    unsigned char *out = filled(n, me + seed), *in = blank(n);
    MPI_Status status;
    MPI_Sendrecv(out, n, MPI_BYTE, right, tag, in, n, MPI_BYTE, i & 1 ? MPI_ANY_SOURCE : left, tag,
                 MPI_COMM_WORLD, &status);
    CHECK_STATUS(&status, left, tag, n);
    CHECK(holds(in, n, left + seed), "thread %d, message %d differs", tag, i);
    free(out);
    free(in);
  }
  return NULL;
}

void test_threads(void) {
  pthread_t t[3];
  if (thread_level < MPI_THREAD_MULTIPLE) {
    skipped = "no MPI_THREAD_MULTIPLE";
    return;
  }
  for (int i = 0; i < COUNT(t); ++i)
    if (pthread_create(&t[i], NULL, thread_ring, (void*)(intptr_t)i)) MPI_Abort(MPI_COMM_WORLD, 2);
  for (int i = 0; i < COUNT(t); ++i) pthread_join(t[i], NULL);
}
