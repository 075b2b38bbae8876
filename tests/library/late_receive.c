/* A race for FI_WEFT_SHAKE to find. The receiver has tag 1 posted and then posts tag 0xabc; the sender sends
 * 0xabc and then 1. The timing is the lucky one, in which the completions of an unshaken library come in that
 * order.
 *
 *   late_receive assumes   takes the next completion for that of 0xabc
 *   late_receive checks    looks at the context
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loopback.h"

enum { kRounds = 200, kEarlyTag = 1, kLateTag = 0xabc };

static void expect(struct loopback* loop, uint64_t tag, int* word) {
  MUST(fi_trecv(loop->ep, word, sizeof *word, NULL, FI_ADDR_UNSPEC, tag, 0, word));
}

/* Returns whether the receiver went on with the right buffer. */
static int play_round(struct loopback* loop, int round, int checks) {
  int early = 0;
  int late = 0;
  expect(loop, kEarlyTag, &early);
  expect(loop, kLateTag, &late);
  MUST(fi_tinject(loop->ep, &round, sizeof round, loop->self, kLateTag));
  MUST(fi_tinject(loop->ep, &round, sizeof round, loop->self, kEarlyTag));

  int outstanding = 1;
  void* context = next_completion(loop);
  if (checks && context != &late) {
    context = next_completion(loop);
    outstanding = 0;
  }
  const int right = context == &late && late == round;
  if (outstanding) next_completion(loop);
  return right && early == round;
}

int main(int argc, char** argv) {
  const int checks = argc == 2 && strcmp(argv[1], "checks") == 0;
  struct loopback loop = open_loopback("tcp");
  int round = 1;
  while (round <= kRounds && play_round(&loop, round, checks)) ++round;
  close_loopback(&loop);
  if (round <= kRounds) {
    printf("round %d took the wrong completion\n", round);
    return EXIT_FAILURE;
  }
  puts("every round passed");
  return EXIT_SUCCESS;
}
