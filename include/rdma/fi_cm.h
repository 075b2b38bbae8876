/* Endpoint names, connections and multicast groups. See fi_cm(3). */

#ifndef FI_CM_H
#define FI_CM_H

#include <rdma/fi_endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Membership of a multicast or collective group. */
struct fid_mc {
  struct fid fid;
  fi_addr_t fi_addr;
};

struct fi_ops_cm {
  size_t size;
  int (*setname)(fid_t fid, void* addr, size_t addrlen);
  int (*getname)(fid_t fid, void* addr, size_t* addrlen);
  int (*getpeer)(struct fid_ep* ep, void* addr, size_t* addrlen);
  int (*connect)(struct fid_ep* ep, const void* addr, const void* param, size_t paramlen);
  int (*listen)(struct fid_pep* pep);
  int (*accept)(struct fid_ep* ep, const void* param, size_t paramlen);
  int (*reject)(struct fid_pep* pep, fid_t handle, const void* param, size_t paramlen);
  int (*shutdown)(struct fid_ep* ep, uint64_t flags);
  int (*join)(struct fid_ep* ep, const void* addr, uint64_t flags, struct fid_mc** mc, void* context);
};

static inline int fi_setname(fid_t fid, void* addr, size_t addrlen) {
  return ((struct fid_ep*)fid)->cm->setname(fid, addr, addrlen);
}

/* Sets *addrlen to the size needed, and gives -FI_ETOOSMALL if that is more than it was. */
static inline int fi_getname(fid_t fid, void* addr, size_t* addrlen) {
  return ((struct fid_ep*)fid)->cm->getname(fid, addr, addrlen);
}

static inline int fi_getpeer(struct fid_ep* ep, void* addr, size_t* addrlen) {
  return ep->cm->getpeer(ep, addr, addrlen);
}

static inline int fi_listen(struct fid_pep* pep) { return pep->cm->listen(pep); }

/* The outcome arrives on the event queue, as FI_CONNECTED or an error entry. */
static inline int fi_connect(struct fid_ep* ep, const void* addr, const void* param, size_t paramlen) {
  return ep->cm->connect(ep, addr, param, paramlen);
}

/* `ep` is a new endpoint, opened with the fi_info of an FI_CONNREQ event. */
static inline int fi_accept(struct fid_ep* ep, const void* param, size_t paramlen) {
  return ep->cm->accept(ep, param, paramlen);
}

static inline int fi_reject(struct fid_pep* pep, fid_t handle, const void* param, size_t paramlen) {
  return pep->cm->reject(pep, handle, param, paramlen);
}

static inline int fi_shutdown(struct fid_ep* ep, uint64_t flags) { return ep->cm->shutdown(ep, flags); }

/* The outcome arrives on the event queue, as FI_JOIN_COMPLETE or an error entry. */
static inline int fi_join(struct fid_ep* ep, const void* addr, uint64_t flags, struct fid_mc** mc,
                          void* context) {
  if (!FI_CHECK_OP(ep->cm, struct fi_ops_cm, join)) return -FI_ENOSYS;
  return ep->cm->join(ep, addr, flags, mc, context);
}

static inline fi_addr_t fi_mc_addr(struct fid_mc* mc) { return mc->fi_addr; }

#ifdef __cplusplus
}
#endif

#endif /* FI_CM_H */
