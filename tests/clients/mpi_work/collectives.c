// Collectives, and a small solver that exchanges halos through persistent requests.

#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "sections.h"

static int share(int from, int to) { return (from + 2 * to) % 4 * (from + 1) * 9001; }

void test_collectives(void) {
  for (int n = 1, root = 0; n <= MIB; n *= 32, root = (root + 1) % ranks) {
    unsigned char* data = me == root ? filled(n, n) : blank(n);
    MPI_Bcast(data, n, MPI_BYTE, root, MPI_COMM_WORLD);
    CHECK(me == root || holds(data, n, n), "Bcast of %d bytes differs", n);
    free(data);
  }
  for (int n = 1; n <= 125000; n *= 50) {
    double* v = allocate(n * sizeof *v);
    for (int i = 0; i < n; ++i) v[i] = (me + 1.0) * (i + 1);
    MPI_Allreduce(MPI_IN_PLACE, v, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < n; ++i)
      CHECK(v[i] == ranks * (ranks + 1) / 2.0 * (i + 1), "Allreduce of %d: [%d] is %g", n, i, v[i]);
    free(v);
  }
  int give[MAX_RANKS], take[MAX_RANKS], give_at[MAX_RANKS + 1] = {0}, take_at[MAX_RANKS + 1] = {0};
  for (int p = 0; p < ranks; ++p) {
    give_at[p + 1] = give_at[p] + (give[p] = share(me, p));
    take_at[p + 1] = take_at[p] + (take[p] = share(p, me)) + GUARD;
  }
  unsigned char *out = blank(give_at[ranks]), *in = blank(take_at[ranks]);
  for (int p = 0; p < ranks; ++p)
    for (int i = 0; i < give[p]; ++i) out[give_at[p] + i] = pattern(i, 8 * me + p);
  MPI_Alltoallv(out, give, give_at, MPI_BYTE, in, take, take_at, MPI_BYTE, MPI_COMM_WORLD);
  for (int p = 0; p < ranks; ++p)
    CHECK(holds(in + take_at[p], take[p], 8 * p + me), "Alltoallv block from %d differs", p);
  free(out);
  free(in);
}

// Heat flow on a plate cut into strips; every strip must equal the serial answer bit for bit.
enum { ROWS = 96, COLUMNS = 256, SWEEPS = 40 };
typedef double plate[ROWS + 2][COLUMNS];

static void sweep(plate u, int first, int end) {
  static plate next;
  for (int y = first; y < end; ++y)
    for (int x = 1; x < COLUMNS - 1; ++x)
      next[y][x] = (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1]) / 4;
  for (int y = first; y < end; ++y) memcpy(&u[y][1], &next[y][1], (COLUMNS - 2) * sizeof(double));
}

void test_jacobi(void) {
  static plate serial, u;
  int first = 1 + ROWS * me / ranks, end = 1 + ROWS * (me + 1) / ranks;
  int up = me ? me - 1 : MPI_PROC_NULL, down = me + 1 < ranks ? me + 1 : MPI_PROC_NULL;
  for (int y = 0; y < ROWS + 2; ++y)
    for (int x = 0; x < COLUMNS; ++x) serial[y][x] = u[y][x] = pattern(y * COLUMNS + x, 1);
  MPI_Request request[4];
  MPI_Status status[4];
  MPI_Recv_init(u[first - 1], COLUMNS, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &request[0]);
  MPI_Recv_init(u[end], COLUMNS, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &request[1]);
  MPI_Send_init(u[end - 1], COLUMNS, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &request[2]);
  MPI_Send_init(u[first], COLUMNS, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &request[3]);
  for (int i = 0; i < SWEEPS; ++i) {
    MPI_Startall(4, request);
    MPI_Waitall(4, request, status);
    sweep(u, first, end);
    sweep(serial, 1, ROWS + 1);
  }
  for (int y = first; y < end; ++y) {
    for (size_t x = 0; x < sizeof u[y] / sizeof u[y][0]; ++x)
      CHECK(u[y][x] == serial[y][x], "row %d differs from the serial solve", y);
  }
  for (int i = 0; i < 4; ++i) MPI_Request_free(&request[i]);
}
