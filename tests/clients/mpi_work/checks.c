#include "checks.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMPLAINTS_SHOWN = 3 };

int me, ranks, left, right, thread_level;
const char* skipped;
static atomic_int complaints;

void complain(const char* function, int line, const char* format, ...) {
  if (atomic_fetch_add(&complaints, 1) >= COMPLAINTS_SHOWN) return;
  char text[200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "  rank %d, %s, line %d: %s\n", me, function, line, text);
}

void check_status(const char* function, int line, const MPI_Status* status, int source, int tag, int bytes) {
  int received;
  MPI_Get_count(status, MPI_BYTE, &received);
  if (status->MPI_SOURCE == source && status->MPI_TAG == tag && received == bytes) return;
  complain(function, line, "source/tag/bytes %d/%d/%d, expected %d/%d/%d", status->MPI_SOURCE,
           status->MPI_TAG, received, source, tag, bytes);
}

int take_complaints(void) { return atomic_exchange(&complaints, 0); }

void* allocate(size_t bytes) {
  void* memory = calloc(bytes + 1, 1);
  if (!memory) MPI_Abort(MPI_COMM_WORLD, 2);
  return memory;
}

unsigned char pattern(int offset, int seed) {
  return (((uint32_t)offset + (uint32_t)seed * 7919u) * 2654435761u) >> 24;
}

unsigned char* filled(int bytes, int seed) {
  unsigned char* buffer = allocate(bytes);
  for (int i = 0; i < bytes; ++i) buffer[i] = pattern(i, seed);
  return buffer;
}

unsigned char* blank(int bytes) { return memset(allocate(bytes + GUARD), UNTOUCHED, bytes + GUARD); }

bool untouched(const unsigned char* buffer, int bytes) {
  for (int i = 0; i < bytes; ++i)
    if (buffer[i] != UNTOUCHED) return false;
  return true;
}

bool holds(const unsigned char* buffer, int bytes, int seed) {
  for (int i = 0; i < bytes; ++i)
    if (buffer[i] != pattern(i, seed)) return false;
  return untouched(buffer + bytes, GUARD);
}
