/* An endpoint that sends to itself, for small test programs. Any failure ends the program. */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

struct loopback {
  struct fid_fabric* fabric;
  struct fid_domain* domain;
  struct fid_av* av;
  struct fid_cq* cq;
  struct fid_ep* ep;
  fi_addr_t self;
};

#define MUST(call) must(call, #call)
void must(ssize_t result, const char* call);

struct loopback open_loopback(const char* provider);
void close_loopback(struct loopback* loop);
/* Polls for a completion, and returns its context. */
void* next_completion(struct loopback* loop);
