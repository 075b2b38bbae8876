/* Tagged messages. See fi_tagged(3).
 *
 * A message goes to the oldest posted receive whose tag equals its own in every bit outside `ignore`. */

#ifndef FI_TAGGED_H
#define FI_TAGGED_H

#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Under FI_TAG_MPI: the masks that ignore each half of a tag made by fi_tag_mpi. */
#define FI_MPI_IGNORE_TAG     ((uint64_t)UINT32_MAX)
#define FI_MPI_IGNORE_PAYLOAD ((uint64_t)UINT8_MAX << 32)

static inline uint64_t fi_tag_mpi(int tag, uint8_t payload_id) {
  return (uint64_t)payload_id << 32 | (uint32_t)tag;
}

struct fi_msg_tagged {
  const struct iovec* msg_iov;
  void** desc;
  size_t iov_count;
  fi_addr_t addr;
  uint64_t tag;
  uint64_t ignore;
  void* context;
  uint64_t data;
};

struct fi_ops_tagged {
  size_t size;
  ssize_t (*recv)(struct fid_ep* ep, void* buf, size_t len, void* desc, fi_addr_t src_addr, uint64_t tag,
                  uint64_t ignore, void* context);
  ssize_t (*recvv)(struct fid_ep* ep, const struct iovec* iov, void** desc, size_t count, fi_addr_t src_addr,
                   uint64_t tag, uint64_t ignore, void* context);
  ssize_t (*recvmsg)(struct fid_ep* ep, const struct fi_msg_tagged* msg, uint64_t flags);
  ssize_t (*send)(struct fid_ep* ep, const void* buf, size_t len, void* desc, fi_addr_t dest_addr,
                  uint64_t tag, void* context);
  ssize_t (*sendv)(struct fid_ep* ep, const struct iovec* iov, void** desc, size_t count, fi_addr_t dest_addr,
                   uint64_t tag, void* context);
  ssize_t (*sendmsg)(struct fid_ep* ep, const struct fi_msg_tagged* msg, uint64_t flags);
  ssize_t (*inject)(struct fid_ep* ep, const void* buf, size_t len, fi_addr_t dest_addr, uint64_t tag);
  ssize_t (*senddata)(struct fid_ep* ep, const void* buf, size_t len, void* desc, uint64_t data,
                      fi_addr_t dest_addr, uint64_t tag, void* context);
  ssize_t (*injectdata)(struct fid_ep* ep, const void* buf, size_t len, uint64_t data, fi_addr_t dest_addr,
                        uint64_t tag);
};

static inline ssize_t fi_trecv(struct fid_ep* ep, void* buf, size_t len, void* desc, fi_addr_t src_addr,
                               uint64_t tag, uint64_t ignore, void* context) {
  return ep->tagged->recv(ep, buf, len, desc, src_addr, tag, ignore, context);
}

static inline ssize_t fi_trecvv(struct fid_ep* ep, const struct iovec* iov, void** desc, size_t count,
                                fi_addr_t src_addr, uint64_t tag, uint64_t ignore, void* context) {
  return ep->tagged->recvv(ep, iov, desc, count, src_addr, tag, ignore, context);
}

/* The only receive that takes FI_PEEK, FI_CLAIM and FI_DISCARD. */
static inline ssize_t fi_trecvmsg(struct fid_ep* ep, const struct fi_msg_tagged* msg, uint64_t flags) {
  return ep->tagged->recvmsg(ep, msg, flags);
}

static inline ssize_t fi_tsend(struct fid_ep* ep, const void* buf, size_t len, void* desc,
                               fi_addr_t dest_addr, uint64_t tag, void* context) {
  return ep->tagged->send(ep, buf, len, desc, dest_addr, tag, context);
}

static inline ssize_t fi_tsendv(struct fid_ep* ep, const struct iovec* iov, void** desc, size_t count,
                                fi_addr_t dest_addr, uint64_t tag, void* context) {
  return ep->tagged->sendv(ep, iov, desc, count, dest_addr, tag, context);
}

static inline ssize_t fi_tsendmsg(struct fid_ep* ep, const struct fi_msg_tagged* msg, uint64_t flags) {
  return ep->tagged->sendmsg(ep, msg, flags);
}

/* The buffer is free on return and no completion follows. Limited to inject_size bytes. */
static inline ssize_t fi_tinject(struct fid_ep* ep, const void* buf, size_t len, fi_addr_t dest_addr,
                                 uint64_t tag) {
  return ep->tagged->inject(ep, buf, len, dest_addr, tag);
}

/* `data` appears in the receiver's completion. */
static inline ssize_t fi_tsenddata(struct fid_ep* ep, const void* buf, size_t len, void* desc, uint64_t data,
                                   fi_addr_t dest_addr, uint64_t tag, void* context) {
  return ep->tagged->senddata(ep, buf, len, desc, data, dest_addr, tag, context);
}

static inline ssize_t fi_tinjectdata(struct fid_ep* ep, const void* buf, size_t len, uint64_t data,
                                     fi_addr_t dest_addr, uint64_t tag) {
  return ep->tagged->injectdata(ep, buf, len, data, dest_addr, tag);
}

#ifdef __cplusplus
}
#endif

#endif /* FI_TAGGED_H */
