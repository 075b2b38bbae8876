// Answers echo_client. It remembers nothing about a client, so either side may be killed and restarted.
//
//   echo_server HOST PORT

#include <stdio.h>
#include <unistd.h>

#include "echo.h"
#include "node.h"

static void serve_one(struct node* node) {
  struct request request = {0};
  struct fi_cq_tagged_entry done;
  MUST_POST(node, fi_trecv(node->ep, &request, sizeof request, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, NULL));
  if (node_wait(node, &done, -1) != 0) return;

  fi_addr_t client;
  if (fi_av_insert(node->av, request.reply_to, 1, &client, 0, NULL) != 1) return;
  char reply[2 * TEXT_SIZE];
  const int length =
      snprintf(reply, sizeof reply, "server %d heard: %.*s", getpid(), TEXT_SIZE, request.text);
  MUST_POST(node, fi_tsend(node->ep, reply, (size_t)length, NULL, client, done.tag, NULL));
  node_wait(node, &done, -1);  // if the client has died this fails, which harms nobody else
  MUST(fi_av_remove(node->av, &client, 1, 0));
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: echo_server HOST PORT\n");
    return 2;
  }
  struct node node;
  node_open(&node, FI_TAGGED | FI_REMOTE_COMM, argv[1], argv[2], FI_SOURCE);
  for (;;) serve_one(&node);
}
