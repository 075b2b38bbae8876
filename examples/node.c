#include "node.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void must(ssize_t result, const char* call) {
  if (result >= 0) return;
  fprintf(stderr, "%s: %s (FI_LOG_LEVEL=warn says more)\n", call, fi_strerror((int)-result));
  exit(1);
}

void node_open(struct node* node, uint64_t caps, const char* host, const char* port, uint64_t flags) {
  struct fi_info* hints = fi_allocinfo();
  must(hints ? 0 : -FI_ENOMEM, "fi_allocinfo");
  hints->caps = caps;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;  // one thread: the fastest path
  hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  MUST(fi_getinfo(FI_VERSION(2, 0), host, port, flags, hints, &node->info));
  fi_freeinfo(hints);

  struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
  struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC};
  MUST(fi_fabric(node->info->fabric_attr, &node->fabric, NULL));
  MUST(fi_domain(node->fabric, node->info, &node->domain, NULL));
  MUST(fi_av_open(node->domain, &av_attr, &node->av, NULL));
  MUST(fi_cq_open(node->domain, &cq_attr, &node->cq, NULL));
  MUST(fi_endpoint(node->domain, node->info, &node->ep, NULL));
  MUST(fi_ep_bind(node->ep, &node->av->fid, 0));
  MUST(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
  MUST(fi_enable(node->ep));
}

void node_close(struct node* node) {
  MUST(fi_close(&node->ep->fid));
  MUST(fi_close(&node->cq->fid));
  MUST(fi_close(&node->av->fid));
  MUST(fi_close(&node->domain->fid));
  MUST(fi_close(&node->fabric->fid));
  fi_freeinfo(node->info);
}

int node_wait(struct node* node, struct fi_cq_tagged_entry* entry, int timeout_ms) {
  const ssize_t result = fi_cq_sread(node->cq, entry, 1, NULL, timeout_ms);
  if (result != -FI_EAVAIL) return result < 0 ? (int)result : 0;

  struct fi_cq_err_entry error = {0};
  MUST(fi_cq_readerr(node->cq, &error, 0));
  if (error.err != FI_ECANCELED) {
    char cause[256];
    fprintf(stderr, "%s\n", fi_cq_strerror(node->cq, error.prov_errno, error.err_data, cause, sizeof cause));
  }
  entry->op_context = error.op_context;
  return -error.err;
}

bool pair_open(struct node* node, uint64_t caps, fi_addr_t* peer) {
  int sockets[2];
  must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) ? -errno : 0, "socketpair");
  const pid_t child = fork();
  must(child < 0 ? -errno : 0, "fork");
  const bool parent = child > 0;
  const int channel = sockets[parent];
  close(sockets[!parent]);

  // Names travel by some other way: here a socket, in a cluster the job launcher.
  node_open(node, caps, NULL, NULL, 0);
  char name[FI_NAME_MAX];
  size_t length = sizeof name;
  MUST(fi_getname(&node->ep->fid, name, &length));
  const bool swapped = write(channel, name, length) > 0 && read(channel, name, sizeof name) > 0;
  must(swapped ? 0 : -FI_ECONNRESET, "swapping names");
  close(channel);
  MUST(fi_av_insert(node->av, name, 1, peer, 0, NULL));
  return parent;
}

int pair_close(struct node* node) {
  node_close(node);
  int status = 0;
  return wait(&status) > 0 && status != 0;
}
