#include "loopback.h"

#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void must(ssize_t result, const char* call) {
  if (result >= 0) return;
  printf("%s: %s\n", call, fi_strerror((int)-result));
  exit(EXIT_FAILURE);
}

struct loopback open_loopback(const char* provider) {
  struct fi_info* hints = fi_allocinfo();
  hints->caps = FI_TAGGED;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->fabric_attr->prov_name = strdup(provider);
  struct fi_info* info = NULL;
  MUST(fi_getinfo(FI_VERSION(2, 0), "127.0.0.1", NULL, FI_SOURCE, hints, &info));

  struct loopback loop;
  MUST(fi_fabric(info->fabric_attr, &loop.fabric, NULL));
  MUST(fi_domain(loop.fabric, info, &loop.domain, NULL));
  MUST(fi_av_open(loop.domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &loop.av, NULL));
  MUST(fi_cq_open(loop.domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_UNSPEC}, &loop.cq, NULL));
  MUST(fi_endpoint(loop.domain, info, &loop.ep, NULL));
  MUST(fi_ep_bind(loop.ep, &loop.av->fid, 0));
  MUST(fi_ep_bind(loop.ep, &loop.cq->fid, FI_TRANSMIT | FI_RECV));
  MUST(fi_enable(loop.ep));
  fi_freeinfo(info);
  fi_freeinfo(hints);

  char name[FI_NAME_MAX];
  size_t size = sizeof name;
  MUST(fi_getname(&loop.ep->fid, name, &size));
  MUST(fi_av_insert(loop.av, name, 1, &loop.self, 0, NULL));
  return loop;
}

void close_loopback(struct loopback* loop) {
  MUST(fi_close(&loop->ep->fid));
  MUST(fi_close(&loop->cq->fid));
  MUST(fi_close(&loop->av->fid));
  MUST(fi_close(&loop->domain->fid));
  MUST(fi_close(&loop->fabric->fid));
}

void* next_completion(struct loopback* loop) {
  struct fi_cq_entry entry;
  ssize_t result = -FI_EAGAIN;
  while (result == -FI_EAGAIN) result = fi_cq_read(loop->cq, &entry, 1);
  MUST(result);
  return entry.op_context;
}
