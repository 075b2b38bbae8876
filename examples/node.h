// What the examples share: one reliable endpoint with all that it needs, and a way to wait on it.
#pragma once

#include <stdbool.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

struct node {
  struct fi_info* info;
  struct fid_fabric* fabric;
  struct fid_domain* domain;
  struct fid_av* av;
  struct fid_cq* cq;
  struct fid_ep* ep;
};

// Ends the program, saying why, if a call returns a negative code.
#define MUST(call) must(call, #call)
void must(ssize_t result, const char* call);

// The same for a call that posts an operation. -FI_EAGAIN means "not yet": a queue is full, or a connection
// is being made. Reading no entries lets the provider work on that, and leaves the completions where they
// are.
#define MUST_POST(node, call)                                                \
  do {                                                                       \
    ssize_t posted;                                                          \
    while ((posted = (call)) == -FI_EAGAIN) fi_cq_read((node)->cq, NULL, 0); \
    must(posted, #call);                                                     \
  } while (0)

// With FI_SOURCE in `flags`, `host` and `port` are where to listen. Without it they name a peer, whose
// address is left in info->dest_addr. Both may be NULL.
void node_open(struct node* node, uint64_t caps, const char* host, const char* port, uint64_t flags);
void node_close(struct node* node);

// Waits for the next operation to end, for ever if `timeout_ms` is negative. Returns 0, -FI_EAGAIN when
// the time is up, or the operation's error, whose cause it prints.
int node_wait(struct node* node, struct fi_cq_tagged_entry* entry, int timeout_ms);

// Forks, opens a node in each process and gives each the other's address. True in the parent.
bool pair_open(struct node* node, uint64_t caps, fi_addr_t* peer);

// Closes the node and returns the exit status: the parent's is also its child's.
int pair_close(struct node* node);
