// What the sections share: the ring of ranks, patterned buffers, and a count of wrong values.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_RANKS = 8, MIB = 1 << 20, GUARD = 64, UNTOUCHED = 0xA5 };

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

extern int me, ranks;
extern int left, right;  // neighbours in a ring
extern int thread_level;
extern const char* skipped;  // set by a section that cannot run, to the reason

#define CHECK(ok, ...) ((ok) ? (void)0 : complain(__func__, __LINE__, __VA_ARGS__))
#define CHECK_STATUS(...) check_status(__func__, __LINE__, __VA_ARGS__)

void complain(const char* function, int line, const char* format, ...) __attribute__((format(printf, 3, 4)));
void check_status(const char* function, int line, const MPI_Status* status, int source, int tag, int bytes);

// Returns the complaints since the last call.
int take_complaints(void);

// Zeroed memory; ends the job if there is none.
void* allocate(size_t bytes);

// The pattern depends on the whole offset, so a fragment put in the wrong place is noticed.
unsigned char pattern(int offset, int seed);
unsigned char* filled(int bytes, int seed);

// Room for `bytes`, followed by GUARD bytes that nothing may write.
unsigned char* blank(int bytes);
bool untouched(const unsigned char* buffer, int bytes);

// Whether a blank buffer now holds the pattern, with its guard intact.
bool holds(const unsigned char* buffer, int bytes, int seed);
