/* pthread_cancel ends a thread that waits or polls for completions, and leaves the endpoint usable.
 *
 *   cancelled_thread PROVIDER
 */
#include <pthread.h>
#include <stdlib.h>

#include "loopback.h"

/* Both threads cancel themselves first, so that the request is pending at every system call on the way. */
static void* wait_for_ever(void* loop) {
  struct fi_cq_entry entry;
  pthread_cancel(pthread_self());
  fi_cq_sread(((struct loopback*)loop)->cq, &entry, 1, NULL, -1);
  return NULL;
}

static void* poll_for_ever(void* loop) {
  pthread_cancel(pthread_self());
  next_completion(loop);
  return NULL;
}

static int passes_a_message(struct loopback* loop) {
  const int sent = 42;
  int received = 0;
  MUST(fi_trecv(loop->ep, &received, sizeof received, NULL, FI_ADDR_UNSPEC, 0, 0, &received));
  MUST(fi_tinject(loop->ep, &sent, sizeof sent, loop->self, 0));
  return next_completion(loop) == &received && received == sent;
}

static int is_cancelled(void* (*body)(void*), struct loopback* loop) {
  pthread_t thread;
  void* result = NULL;
  MUST(-pthread_create(&thread, NULL, body, loop));
  MUST(-pthread_join(thread, &result));
  return result == PTHREAD_CANCELED;
}

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  struct loopback loop = open_loopback(argv[1]);
  const int passed = passes_a_message(&loop) && is_cancelled(wait_for_ever, &loop) &&
                     passes_a_message(&loop) && is_cancelled(poll_for_ever, &loop) && passes_a_message(&loop);
  close_loopback(&loop);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
