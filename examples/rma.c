// Remote memory access: one process offers a buffer, and the other reads it and writes it back changed.

#include <ctype.h>
#include <stdio.h>

#include "node.h"

// All that a peer needs to reach a buffer.
struct offer {
  uint64_t address;
  uint64_t key;
};

enum { TEXT_SIZE = 32 };

static void offer_buffer(struct node* node, fi_addr_t peer) {
  char text[TEXT_SIZE] = "written from afar";
  printf("before: %s\n", text);

  struct fid_mr* region;
  MUST(fi_mr_reg(node->domain, text, sizeof text, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0, &region, NULL));
  const bool virtual_addresses = node->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
  const struct offer offer = {virtual_addresses ? (uintptr_t)text : 0, fi_mr_key(region)};
  MUST_POST(node, fi_inject(node->ep, &offer, sizeof offer, peer));

  // The read leaves no trace here. The write carries data, which makes a completion.
  struct fi_cq_tagged_entry written;
  MUST(node_wait(node, &written, -1));
  printf("after:  %.*s\n", (int)written.data, text);
  MUST(fi_close(&region->fid));
}

static void change_buffer(struct node* node, fi_addr_t peer) {
  struct offer offer;
  struct fi_cq_tagged_entry done;
  MUST_POST(node, fi_recv(node->ep, &offer, sizeof offer, NULL, peer, NULL));
  MUST(node_wait(node, &done, -1));

  char text[TEXT_SIZE];
  MUST_POST(node, fi_read(node->ep, text, sizeof text, NULL, peer, offer.address, offer.key, NULL));
  MUST(node_wait(node, &done, -1));

  const size_t length = strnlen(text, sizeof text);
  for (size_t i = 0; i < length; ++i) text[i] = (char)toupper((unsigned char)text[i]);
  MUST_POST(node, fi_writedata(node->ep, text, length, NULL, length, peer, offer.address, offer.key, NULL));
  MUST(node_wait(node, &done, -1));
}

int main(void) {
  struct node node;
  fi_addr_t peer;
  if (pair_open(&node, FI_MSG | FI_RMA | FI_DIRECTED_RECV, &peer)) {
    offer_buffer(&node, peer);
  } else {
    change_buffer(&node, peer);
  }
  return pair_close(&node);
}
