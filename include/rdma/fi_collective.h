/* Groups of peers and the operations that they perform together. See fi_av_set(3) and fi_collective(3). */

#ifndef FI_COLLECTIVE_H
#define FI_COLLECTIVE_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Address sets: ordered subsets of an address vector ---- */

struct fi_ops_av_set {
  size_t size;
  int (*set_union)(struct fid_av_set* dst, const struct fid_av_set* src);
  int (*intersect)(struct fid_av_set* dst, const struct fid_av_set* src);
  int (*diff)(struct fid_av_set* dst, const struct fid_av_set* src);
  int (*insert)(struct fid_av_set* set, fi_addr_t addr);
  int (*remove)(struct fid_av_set* set, fi_addr_t addr);
  int (*addr)(struct fid_av_set* set, fi_addr_t* coll_addr);
};

struct fid_av_set {
  struct fid fid;
  struct fi_ops_av_set* ops;
};

static inline int fi_av_set(struct fid_av* av, struct fi_av_set_attr* attr, struct fid_av_set** set,
                            void* context) {
  if (!FI_CHECK_OP(av->ops, struct fi_ops_av, av_set)) return -FI_ENOSYS;
  return av->ops->av_set(av, attr, set, context);
}

static inline int fi_av_set_union(struct fid_av_set* dst, const struct fid_av_set* src) {
  return dst->ops->set_union(dst, src);
}

static inline int fi_av_set_intersect(struct fid_av_set* dst, const struct fid_av_set* src) {
  return dst->ops->intersect(dst, src);
}

static inline int fi_av_set_diff(struct fid_av_set* dst, const struct fid_av_set* src) {
  return dst->ops->diff(dst, src);
}

static inline int fi_av_set_insert(struct fid_av_set* set, fi_addr_t addr) {
  return set->ops->insert(set, addr);
}

static inline int fi_av_set_remove(struct fid_av_set* set, fi_addr_t addr) {
  return set->ops->remove(set, addr);
}

static inline int fi_av_set_addr(struct fid_av_set* set, fi_addr_t* coll_addr) {
  return set->ops->addr(set, coll_addr);
}

/* ---- Collective operations ---- */

struct fi_collective_attr {
  enum fi_op op;
  enum fi_datatype datatype;
  struct fi_atomic_attr datatype_attr;
  size_t max_members;
  uint64_t mode;
};

/* What fi_join receives as the address under FI_COLLECTIVE. */
struct fi_collective_addr {
  const struct fid_av_set* set;
  fi_addr_t coll_addr;
};

struct fi_msg_collective {
  const struct fi_ioc* msg_iov;
  void** desc;
  size_t iov_count;
  fi_addr_t coll_addr;
  fi_addr_t root_addr;
  enum fi_collective_op coll;
  enum fi_datatype datatype;
  enum fi_op op;
  void* context;
};

struct fi_ops_collective {
  size_t size;
  ssize_t (*barrier)(struct fid_ep* ep, fi_addr_t coll_addr, void* context);
  ssize_t (*broadcast)(struct fid_ep* ep, void* buf, size_t count, void* desc, fi_addr_t coll_addr,
                       fi_addr_t root_addr, enum fi_datatype datatype, uint64_t flags, void* context);
  ssize_t (*alltoall)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                      void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype, uint64_t flags,
                      void* context);
  ssize_t (*allreduce)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                       void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype, enum fi_op op,
                       uint64_t flags, void* context);
  ssize_t (*allgather)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                       void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype, uint64_t flags,
                       void* context);
  ssize_t (*reduce_scatter)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                            void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype, enum fi_op op,
                            uint64_t flags, void* context);
  ssize_t (*reduce)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                    void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr, enum fi_datatype datatype,
                    enum fi_op op, uint64_t flags, void* context);
  ssize_t (*scatter)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                     void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr, enum fi_datatype datatype,
                     uint64_t flags, void* context);
  ssize_t (*gather)(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                    void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr, enum fi_datatype datatype,
                    uint64_t flags, void* context);
  ssize_t (*msg)(struct fid_ep* ep, const struct fi_msg_collective* msg, struct fi_ioc* resultv,
                 void** result_desc, size_t result_count, uint64_t flags);
  ssize_t (*barrier2)(struct fid_ep* ep, fi_addr_t coll_addr, uint64_t flags, void* context);
};

/* Every member calls this. After FI_JOIN_COMPLETE, fi_mc_addr gives the group's address. */
static inline int fi_join_collective(struct fid_ep* ep, fi_addr_t coll_addr, const struct fid_av_set* set,
                                     uint64_t flags, struct fid_mc** mc, void* context) {
  struct fi_collective_addr members = {set, coll_addr};
  return fi_join(ep, &members, flags | FI_COLLECTIVE, mc, context);
}

static inline ssize_t fi_barrier(struct fid_ep* ep, fi_addr_t coll_addr, void* context) {
  return ep->collective->barrier(ep, coll_addr, context);
}

static inline ssize_t fi_barrier2(struct fid_ep* ep, fi_addr_t coll_addr, uint64_t flags, void* context) {
  if (flags == 0) return ep->collective->barrier(ep, coll_addr, context);
  if (!FI_CHECK_OP(ep->collective, struct fi_ops_collective, barrier2)) return -FI_ENOSYS;
  return ep->collective->barrier2(ep, coll_addr, flags, context);
}

static inline ssize_t fi_broadcast(struct fid_ep* ep, void* buf, size_t count, void* desc,
                                   fi_addr_t coll_addr, fi_addr_t root_addr, enum fi_datatype datatype,
                                   uint64_t flags, void* context) {
  return ep->collective->broadcast(ep, buf, count, desc, coll_addr, root_addr, datatype, flags, context);
}

static inline ssize_t fi_alltoall(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                  void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype,
                                  uint64_t flags, void* context) {
  return ep->collective->alltoall(ep, buf, count, desc, result, result_desc, coll_addr, datatype, flags,
                                  context);
}

static inline ssize_t fi_allreduce(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                   void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype,
                                   enum fi_op op, uint64_t flags, void* context) {
  return ep->collective->allreduce(ep, buf, count, desc, result, result_desc, coll_addr, datatype, op, flags,
                                   context);
}

static inline ssize_t fi_allgather(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                   void* result_desc, fi_addr_t coll_addr, enum fi_datatype datatype,
                                   uint64_t flags, void* context) {
  return ep->collective->allgather(ep, buf, count, desc, result, result_desc, coll_addr, datatype, flags,
                                   context);
}

static inline ssize_t fi_reduce_scatter(struct fid_ep* ep, const void* buf, size_t count, void* desc,
                                        void* result, void* result_desc, fi_addr_t coll_addr,
                                        enum fi_datatype datatype, enum fi_op op, uint64_t flags,
                                        void* context) {
  return ep->collective->reduce_scatter(ep, buf, count, desc, result, result_desc, coll_addr, datatype, op,
                                        flags, context);
}

static inline ssize_t fi_reduce(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr,
                                enum fi_datatype datatype, enum fi_op op, uint64_t flags, void* context) {
  return ep->collective->reduce(ep, buf, count, desc, result, result_desc, coll_addr, root_addr, datatype, op,
                                flags, context);
}

static inline ssize_t fi_scatter(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                 void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr,
                                 enum fi_datatype datatype, uint64_t flags, void* context) {
  return ep->collective->scatter(ep, buf, count, desc, result, result_desc, coll_addr, root_addr, datatype,
                                 flags, context);
}

static inline ssize_t fi_gather(struct fid_ep* ep, const void* buf, size_t count, void* desc, void* result,
                                void* result_desc, fi_addr_t coll_addr, fi_addr_t root_addr,
                                enum fi_datatype datatype, uint64_t flags, void* context) {
  return ep->collective->gather(ep, buf, count, desc, result, result_desc, coll_addr, root_addr, datatype,
                                flags, context);
}

static inline int fi_query_collective(struct fid_domain* domain, enum fi_collective_op coll,
                                      struct fi_collective_attr* attr, uint64_t flags) {
  if (!FI_CHECK_OP(domain->ops, struct fi_ops_domain, query_collective)) return -FI_ENOSYS;
  return domain->ops->query_collective(domain, coll, attr, flags);
}

#ifdef __cplusplus
}
#endif

#endif /* FI_COLLECTIVE_H */
