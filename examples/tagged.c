// Tagged messages between two processes: the receiver picks messages by tag, not by arrival.

#include <inttypes.h>
#include <stdio.h>

#include "node.h"

static const char* const words[] = {"warp", "and", "weft"};
enum { WORDS = sizeof words / sizeof *words };

static void send_in_order(struct node* node, fi_addr_t peer) {
  struct fi_cq_tagged_entry done;
  for (uint64_t tag = 0; tag < WORDS; ++tag)
    MUST_POST(node, fi_tsend(node->ep, words[tag], strlen(words[tag]), NULL, peer, tag, NULL));
  for (int i = 0; i < WORDS; ++i) MUST(node_wait(node, &done, -1));
}

static void receive_in_reverse(struct node* node, fi_addr_t peer) {
  for (uint64_t tag = WORDS; tag-- > 0;) {
    char word[16];
    struct fi_cq_tagged_entry done;
    MUST_POST(node, fi_trecv(node->ep, word, sizeof word, NULL, peer, tag, 0, NULL));
    MUST(node_wait(node, &done, -1));
    printf("tag %" PRIu64 ": %.*s\n", done.tag, (int)done.len, word);
  }
}

int main(void) {
  struct node node;
  fi_addr_t peer;
  if (pair_open(&node, FI_TAGGED | FI_DIRECTED_RECV, &peer)) {
    receive_in_reverse(&node, peer);
  } else {
    send_in_order(&node, peer);
  }
  return pair_close(&node);
}
