// Sends each line of its input to echo_server and prints the reply. While the server is away it keeps
// trying, with the same endpoint and the same address: the next post dials again.
//
//   echo_client HOST PORT

#include <stdio.h>
#include <unistd.h>

#include "echo.h"
#include "node.h"

enum { PATIENCE_MS = 3000, PAUSE_US = 100000 };

static bool ask(struct node* node, fi_addr_t server, const struct request* request, uint64_t number) {
  // A receive that names its sender fails when that sender dies.
  char reply[2 * TEXT_SIZE + 1] = "";
  MUST_POST(node, fi_trecv(node->ep, reply, sizeof reply - 1, NULL, server, number, 0, reply));
  MUST_POST(node, fi_tsend(node->ep, request, sizeof *request, NULL, server, number, NULL));

  // Each of the two ends exactly once, and its buffer is in use until then.
  bool answered = false;
  for (int pending = 2; pending > 0;) {
    struct fi_cq_tagged_entry done;
    const int result = node_wait(node, &done, PATIENCE_MS);
    if (result != -FI_EAGAIN) --pending;
    if (result != 0) fi_cancel(&node->ep->fid, reply);
    if (result == 0 && done.op_context == reply) answered = true;
  }
  if (answered) {
    fputs(reply, stdout);
    fflush(stdout);
  }
  return answered;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: echo_client HOST PORT\n");
    return 2;
  }
  struct node node;
  fi_addr_t server;
  node_open(&node, FI_TAGGED | FI_DIRECTED_RECV | FI_REMOTE_COMM, argv[1], argv[2], 0);
  MUST(fi_av_insert(node.av, node.info->dest_addr, 1, &server, 0, NULL));

  struct request request = {0};
  size_t length = sizeof request.reply_to;
  MUST(fi_getname(&node.ep->fid, request.reply_to, &length));
  for (uint64_t number = 0; fgets(request.text, sizeof request.text, stdin); ++number)
    while (!ask(&node, server, &request, number)) usleep(PAUSE_US);

  node_close(&node);
  return 0;
}
