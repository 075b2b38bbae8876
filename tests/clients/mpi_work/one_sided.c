// Puts, gets and atomics on a window.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "sections.h"

enum { CELLS = 3000 };
struct window {
  int64_t counter, winner, sums[CELLS];
  double halves[CELLS];
  unsigned char data[MIB + GUARD];
};
#define AT(member) ((MPI_Aint)((char*)&w->member - (char*)w))

// The same one-sided work under either kind of synchronisation.
static void begin(MPI_Win win, bool locks, int kind, int target) {
  if (locks) {
    MPI_Win_lock(kind, target, 0, win);
  } else {
    MPI_Win_fence(0, win);
  }
}

static void finish(MPI_Win win, bool locks, int target) {
  if (locks) {
    MPI_Win_unlock(target, win);
    MPI_Barrier(MPI_COMM_WORLD);
  } else {
    MPI_Win_fence(0, win);
  }
}

static void put_and_get(MPI_Win win, struct window* w, bool locks) {
  for (int n = 1; n <= MIB; n *= 1024) {
    unsigned char *out = filled(n, me + n), *in = blank(n);
    begin(win, locks, MPI_LOCK_EXCLUSIVE, right);
    MPI_Put(out, n, MPI_BYTE, right, AT(data), n, MPI_BYTE, win);
    finish(win, locks, right);
    if (locks) MPI_Win_lock(MPI_LOCK_SHARED, me, 0, win);
    CHECK(holds(w->data, n, left + n), "Put of %d bytes differs", n);
    if (locks) MPI_Win_unlock(me, win);
    begin(win, locks, MPI_LOCK_SHARED, left);
    MPI_Get(in, n, MPI_BYTE, left, AT(data), n, MPI_BYTE, win);
    finish(win, locks, left);
    CHECK(holds(in, n, (left + ranks - 1) % ranks + n), "Get of %d bytes differs", n);
    free(out);
    free(in);
  }
}

// Every rank updates the cells of rank 0, which checks them once the window is freed.
static void update_and_free(MPI_Win win, struct window* w, bool locks) {
  static int64_t add[CELLS];
  static double half[CELLS];
  enum { DRAWS = 5 };
  int64_t one = 1, nobody = -1, mine = me, before, tickets[DRAWS], all[MAX_RANKS * DRAWS], saw[MAX_RANKS];
  for (int i = 0; i < CELLS; ++i) {
    add[i] = (int64_t)(me + 1) * i << 24;
    half[i] = i + 0.5;
  }
  begin(win, locks, MPI_LOCK_SHARED, 0);
  MPI_Accumulate(add, CELLS, MPI_INT64_T, 0, AT(sums), CELLS, MPI_INT64_T, MPI_SUM, win);
  MPI_Accumulate(half, CELLS, MPI_DOUBLE, 0, AT(halves), CELLS, MPI_DOUBLE, MPI_SUM, win);
  for (int i = 0; i < DRAWS; ++i)
    MPI_Fetch_and_op(&one, &tickets[i], MPI_INT64_T, 0, AT(counter), MPI_SUM, win);
  MPI_Compare_and_swap(&mine, &nobody, &before, MPI_INT64_T, 0, AT(winner), win);
  finish(win, locks, 0);
  for (int i = 1; i < DRAWS; ++i)
    CHECK(tickets[i] > tickets[i - 1], "Fetch_and_op %d overtook the one before", i);
  MPI_Gather(tickets, DRAWS, MPI_INT64_T, all, DRAWS, MPI_INT64_T, 0, MPI_COMM_WORLD);
  MPI_Gather(&before, 1, MPI_INT64_T, saw, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
  MPI_Win_free(&win);
  if (!me) {
    uint64_t drawn = 0;
    for (int i = 0; i < ranks * DRAWS; ++i) drawn |= all[i] >= 0 && all[i] < 63 ? 1ull << all[i] : 1ull << 63;
    CHECK(drawn == (1ull << ranks * DRAWS) - 1 && w->counter == ranks * DRAWS,
          "Fetch_and_op lost or repeated a ticket");
    CHECK(w->winner >= 0 && w->winner < ranks, "Compare_and_swap left %lld", (long long)w->winner);
    for (int p = 0; p < ranks; ++p)
      CHECK(saw[p] == (p == w->winner ? -1 : w->winner), "Compare_and_swap gave rank %d %lld", p,
            (long long)saw[p]);
    for (int i = 0; i < CELLS; ++i)
      CHECK(w->sums[i] == (int64_t)ranks * (ranks + 1) / 2 * i << 24 && w->halves[i] == ranks * (i + 0.5),
            "Accumulate cell %d differs", i);
  }
}

static void one_sided(bool locks) {
  struct window* w = allocate(sizeof *w);
  MPI_Win win;
  w->winner = -1;
  memset(w->data, UNTOUCHED, sizeof w->data);
  MPI_Win_create(w, sizeof *w, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  put_and_get(win, w, locks);
  update_and_free(win, w, locks);
  free(w);
}

void test_rma_fence(void) { one_sided(false); }
void test_rma_lock(void) { one_sided(true); }

// Every rank counts up a word of rank 0 by compare-and-swap, rank 0 included.
static void count_by_swapping(MPI_Comm comm, MPI_Win win, int64_t* word, MPI_Aint at) {
  enum { STEPS = 20 };
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  *word = 0;
  MPI_Bcast(&at, 1, MPI_AINT, 0, comm);
  MPI_Win_lock_all(0, win);
  int64_t expected = 0, seen;
  for (int steps = 0; steps < STEPS;) {
    const int64_t desired = expected + 1;
    MPI_Compare_and_swap(&desired, &expected, &seen, MPI_INT64_T, 0, at, win);
    MPI_Win_flush(0, win);
    steps += seen == expected;
    expected = seen == expected ? desired : seen;
  }
  MPI_Barrier(comm);
  MPI_Win_sync(win);
  CHECK(rank != 0 || *word == size * STEPS, "%d ranks counted to %lld", size, (long long)*word);
  MPI_Win_unlock_all(win);
}

// Each kind of window, on all ranks and on those of one host.
void test_rma_flavors(void) {
  MPI_Comm comms[2] = {MPI_COMM_WORLD};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comms[1]);
  for (int i = 0; i < COUNT(comms); ++i) {
    int64_t words[3], *allocated;
    MPI_Aint address;
    MPI_Win win;
    MPI_Win_create(words, sizeof words, sizeof *words, MPI_INFO_NULL, comms[i], &win);
    count_by_swapping(comms[i], win, &words[2], 2);
    MPI_Win_free(&win);
    MPI_Win_allocate(sizeof words, sizeof *words, MPI_INFO_NULL, comms[i], &allocated, &win);
    count_by_swapping(comms[i], win, &allocated[1], 1);
    MPI_Win_free(&win);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comms[i], &win);
    MPI_Win_attach(win, words, sizeof words);
    MPI_Get_address(words, &address);
    count_by_swapping(comms[i], win, words, address);
    MPI_Barrier(comms[i]);
    MPI_Win_detach(win, words);
    MPI_Win_free(&win);
  }
  MPI_Comm_free(&comms[1]);
}
