/* A domain is one interface of a fabric. It owns address vectors, memory regions, queues and counters. */

#ifndef FI_DOMAIN_H
#define FI_DOMAIN_H

#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fi_atomic_attr;
struct fi_av_attr;
struct fi_collective_attr;
struct fi_mr_attr;
struct fid_av;
struct fid_av_set;
struct fid_mr;
struct fid_stx;

/* ---- Types and operations of atomics and collectives ---- */

/* Values from here on are valid in collectives only. */
#define FI_COLLECTIVE_OFFSET 256

enum fi_datatype {
  FI_INT8,
  FI_UINT8,
  FI_INT16,
  FI_UINT16,
  FI_INT32,
  FI_UINT32,
  FI_INT64,
  FI_UINT64,
  FI_FLOAT,
  FI_DOUBLE,
  FI_FLOAT_COMPLEX,
  FI_DOUBLE_COMPLEX,
  FI_LONG_DOUBLE,
  FI_LONG_DOUBLE_COMPLEX,
  FI_INT128,
  FI_UINT128,
  FI_FLOAT16,
  FI_BFLOAT16,
  FI_FLOAT8_E4M3,
  FI_FLOAT8_E5M2,
  FI_VOID = FI_COLLECTIVE_OFFSET,
};

enum fi_op {
  FI_MIN,
  FI_MAX,
  FI_SUM,
  FI_PROD,
  FI_LOR,
  FI_LAND,
  FI_BOR,
  FI_BAND,
  FI_LXOR,
  FI_BXOR,
  FI_ATOMIC_READ,
  FI_ATOMIC_WRITE,
  FI_CSWAP,
  FI_CSWAP_NE,
  FI_CSWAP_LE,
  FI_CSWAP_LT,
  FI_CSWAP_GE,
  FI_CSWAP_GT,
  FI_MSWAP,
  FI_DIFF,
  FI_NOOP = FI_COLLECTIVE_OFFSET,
};

enum fi_collective_op {
  FI_BARRIER,
  FI_BROADCAST,
  FI_ALLTOALL,
  FI_ALLREDUCE,
  FI_ALLGATHER,
  FI_REDUCE_SCATTER,
  FI_REDUCE,
  FI_SCATTER,
  FI_GATHER,
};

/* ---- Domains: fi_domain(3) ---- */

struct fi_ops_domain {
  size_t size;
  int (*av_open)(struct fid_domain* domain, struct fi_av_attr* attr, struct fid_av** av, void* context);
  int (*cq_open)(struct fid_domain* domain, struct fi_cq_attr* attr, struct fid_cq** cq, void* context);
  int (*endpoint)(struct fid_domain* domain, struct fi_info* info, struct fid_ep** ep, void* context);
  int (*scalable_ep)(struct fid_domain* domain, struct fi_info* info, struct fid_ep** sep, void* context);
  int (*cntr_open)(struct fid_domain* domain, struct fi_cntr_attr* attr, struct fid_cntr** cntr,
                   void* context);
  int (*poll_open)(struct fid_domain* domain, struct fi_poll_attr* attr, struct fid_poll** pollset);
  int (*stx_ctx)(struct fid_domain* domain, struct fi_tx_attr* attr, struct fid_stx** stx, void* context);
  int (*srx_ctx)(struct fid_domain* domain, struct fi_rx_attr* attr, struct fid_ep** rx_ep, void* context);
  int (*query_atomic)(struct fid_domain* domain, enum fi_datatype datatype, enum fi_op op,
                      struct fi_atomic_attr* attr, uint64_t flags);
  int (*query_collective)(struct fid_domain* domain, enum fi_collective_op coll,
                          struct fi_collective_attr* attr, uint64_t flags);
  int (*endpoint2)(struct fid_domain* domain, struct fi_info* info, struct fid_ep** ep, uint64_t flags,
                   void* context);
};

struct fi_ops_mr {
  size_t size;
  int (*reg)(struct fid* fid, const void* buf, size_t len, uint64_t access, uint64_t offset,
             uint64_t requested_key, uint64_t flags, struct fid_mr** mr, void* context);
  int (*regv)(struct fid* fid, const struct iovec* iov, size_t count, uint64_t access, uint64_t offset,
              uint64_t requested_key, uint64_t flags, struct fid_mr** mr, void* context);
  int (*regattr)(struct fid* fid, const struct fi_mr_attr* attr, uint64_t flags, struct fid_mr** mr);
};

struct fid_domain {
  struct fid fid;
  struct fi_ops_domain* ops;
  struct fi_ops_mr* mr;
};

/* Flag of fi_domain_bind: registrations complete through the event queue. */
#define FI_REG_MR (1ULL << 59) /* deprecated */

static inline int fi_domain(struct fid_fabric* fabric, struct fi_info* info, struct fid_domain** domain,
                            void* context) {
  return fabric->ops->domain(fabric, info, domain, context);
}

static inline int fi_domain2(struct fid_fabric* fabric, struct fi_info* info, struct fid_domain** domain,
                             uint64_t flags, void* context) {
  if (flags == 0) return fabric->ops->domain(fabric, info, domain, context);
  if (!FI_CHECK_OP(fabric->ops, struct fi_ops_fabric, domain2)) return -FI_ENOSYS;
  return fabric->ops->domain2(fabric, info, domain, flags, context);
}

static inline int fi_domain_bind(struct fid_domain* domain, struct fid* fid, uint64_t flags) {
  return domain->fid.ops->bind(&domain->fid, fid, flags);
}

static inline int fi_cq_open(struct fid_domain* domain, struct fi_cq_attr* attr, struct fid_cq** cq,
                             void* context) {
  return domain->ops->cq_open(domain, attr, cq, context);
}

static inline int fi_cntr_open(struct fid_domain* domain, struct fi_cntr_attr* attr, struct fid_cntr** cntr,
                               void* context) {
  return domain->ops->cntr_open(domain, attr, cntr, context);
}

/* Deprecated. */
static inline int fi_wait_open(struct fid_fabric* fabric, struct fi_wait_attr* attr,
                               struct fid_wait** waitset) {
  return fabric->ops->wait_open(fabric, attr, waitset);
}

/* Deprecated. */
static inline int fi_poll_open(struct fid_domain* domain, struct fi_poll_attr* attr,
                               struct fid_poll** pollset) {
  return domain->ops->poll_open(domain, attr, pollset);
}

/* ---- Memory regions: fi_mr(3) ---- */

/* Flags of a registration. */
#define FI_MR_DMABUF        (1ULL << 40)
#define FI_MR_SINGLE_USE    (1ULL << 41)
#define FI_HMEM_HOST_ALLOC  (1ULL << 45)
#define FI_HMEM_DEVICE_ONLY (1ULL << 46)

/* Where a buffer lives. */
enum fi_hmem_iface {
  FI_HMEM_SYSTEM,
  FI_HMEM_CUDA,
  FI_HMEM_ROCR,
  FI_HMEM_ZE,
  FI_HMEM_NEURON,
  FI_HMEM_SYNAPSEAI,
};

static inline int fi_hmem_ze_device(int driver_index, int device_index) {
  return driver_index << 16 | device_index;
}

struct fid_mr {
  struct fid fid;
  void* mem_desc;
  uint64_t key;
};

struct fi_mr_dmabuf {
  int fd;
  uint64_t offset;
  size_t len;
  void* base_addr;
};

struct fi_mr_auth_key {
  struct fid_av* av;
  fi_addr_t src_addr;
};

/* Programs written for an older API pass a shorter struct. */
struct fi_mr_attr {
  union {
    const struct iovec* mr_iov;
    const struct fi_mr_dmabuf* dmabuf; /* under FI_MR_DMABUF */
  };
  size_t iov_count;
  uint64_t access;
  uint64_t offset;
  uint64_t requested_key;
  void* context;
  size_t auth_key_size; /* since API 1.5 */
  uint8_t* auth_key;
  enum fi_hmem_iface iface; /* since API 1.9 */
  union {
    uint64_t reserved;
    int cuda;
    int ze;
    int neuron;
    int synapseai;
    int rocr;
  } device;
  void* hmem_data;              /* since API 1.19 */
  size_t page_size;             /* since API 1.22 */
  const struct fid_mr* base_mr; /* since API 2.0 */
  size_t sub_mr_cnt;
};

/* Argument of FI_REFRESH. */
struct fi_mr_modify {
  uint64_t flags;
  struct fi_mr_attr attr;
};

static inline int fi_mr_reg(struct fid_domain* domain, const void* buf, size_t len, uint64_t acs,
                            uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr** mr,
                            void* context) {
  return domain->mr->reg(&domain->fid, buf, len, acs, offset, requested_key, flags, mr, context);
}

static inline int fi_mr_regv(struct fid_domain* domain, const struct iovec* iov, size_t count, uint64_t acs,
                             uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr** mr,
                             void* context) {
  return domain->mr->regv(&domain->fid, iov, count, acs, offset, requested_key, flags, mr, context);
}

static inline int fi_mr_regattr(struct fid_domain* domain, const struct fi_mr_attr* attr, uint64_t flags,
                                struct fid_mr** mr) {
  return domain->mr->regattr(&domain->fid, attr, flags, mr);
}

/* What local operations on the region pass as `desc`. */
static inline void* fi_mr_desc(struct fid_mr* mr) { return mr->mem_desc; }

/* What peers need to reach the region. */
static inline uint64_t fi_mr_key(struct fid_mr* mr) { return mr->key; }

static inline int fi_mr_raw_attr(struct fid_mr* mr, uint64_t* base_addr, uint8_t* raw_key, size_t* key_size,
                                 uint64_t flags) {
  struct fi_mr_raw_attr request = {flags, base_addr, raw_key, key_size};
  return fi_control(&mr->fid, FI_GET_RAW_MR, &request);
}

static inline int fi_mr_map_raw(struct fid_domain* domain, uint64_t base_addr, uint8_t* raw_key,
                                size_t key_size, uint64_t* key, uint64_t flags) {
  struct fi_mr_map_raw request = {flags, base_addr, raw_key, key_size, key};
  return fi_control(&domain->fid, FI_MAP_RAW_MR, &request);
}

static inline int fi_mr_unmap_key(struct fid_domain* domain, uint64_t key) {
  return fi_control(&domain->fid, FI_UNMAP_KEY, &key);
}

static inline int fi_mr_bind(struct fid_mr* mr, struct fid* bfid, uint64_t flags) {
  return mr->fid.ops->bind(&mr->fid, bfid, flags);
}

static inline int fi_mr_refresh(struct fid_mr* mr, const struct iovec* iov, size_t count, uint64_t flags) {
  struct fi_mr_modify modify;
  memset(&modify, 0, sizeof modify);
  modify.flags = flags;
  modify.attr.mr_iov = iov;
  modify.attr.iov_count = count;
  return fi_control(&mr->fid, FI_REFRESH, &modify);
}

static inline int fi_mr_enable(struct fid_mr* mr) { return fi_control(&mr->fid, FI_ENABLE, NULL); }

/* With fi_set_ops, replaces the provider's copies to and from device memory. */
#define FI_SET_OPS_HMEM_OVERRIDE "hmem_override_ops"

struct fi_hmem_override_ops {
  size_t size;
  ssize_t (*copy_from_hmem_iov)(void* dest, size_t size, enum fi_hmem_iface iface, uint64_t device,
                                const struct iovec* hmem_iov, size_t hmem_iov_count,
                                uint64_t hmem_iov_offset);
  ssize_t (*copy_to_hmem_iov)(enum fi_hmem_iface iface, uint64_t device, const struct iovec* hmem_iov,
                              size_t hmem_iov_count, uint64_t hmem_iov_offset, const void* src, size_t size);
};

/* ---- Address vectors: fi_av(3) ---- */

#define FI_SYMMETRIC (1ULL << 59) /* every node has the same endpoints */
#define FI_SYNC_ERR  (1ULL << 58) /* the context of an insertion is an array of results */
#define FI_UNIVERSE  (1ULL << 57) /* a set starts with every address */

/* The collectives that an address set will be used for. */
#define FI_BARRIER_SET        (1ULL << 40)
#define FI_BROADCAST_SET      (1ULL << 41)
#define FI_ALLTOALL_SET       (1ULL << 42)
#define FI_ALLREDUCE_SET      (1ULL << 43)
#define FI_ALLGATHER_SET      (1ULL << 44)
#define FI_REDUCE_SCATTER_SET (1ULL << 45)
#define FI_REDUCE_SET         (1ULL << 46)
#define FI_SCATTER_SET        (1ULL << 47)
#define FI_GATHER_SET         (1ULL << 48)

struct fi_av_attr {
  enum fi_av_type type;
  int rx_ctx_bits;
  size_t count; /* expected peers: a hint */
  size_t ep_per_node;
  const char* name; /* shares the vector between processes */
  void* map_addr;
  uint64_t flags;
};

struct fi_av_set_attr {
  size_t count;
  fi_addr_t start_addr;
  fi_addr_t end_addr;
  uint64_t stride;
  size_t comm_key_size;
  uint8_t* comm_key;
  uint64_t flags;
};

struct fi_ops_av {
  size_t size;
  int (*insert)(struct fid_av* av, const void* addr, size_t count, fi_addr_t* fi_addr, uint64_t flags,
                void* context);
  int (*insertsvc)(struct fid_av* av, const char* node, const char* service, fi_addr_t* fi_addr,
                   uint64_t flags, void* context);
  int (*insertsym)(struct fid_av* av, const char* node, size_t nodecnt, const char* service, size_t svccnt,
                   fi_addr_t* fi_addr, uint64_t flags, void* context);
  int (*remove)(struct fid_av* av, fi_addr_t* fi_addr, size_t count, uint64_t flags);
  int (*lookup)(struct fid_av* av, fi_addr_t fi_addr, void* addr, size_t* addrlen);
  const char* (*straddr)(struct fid_av* av, const void* addr, char* buf, size_t* len);
  int (*av_set)(struct fid_av* av, struct fi_av_set_attr* attr, struct fid_av_set** av_set, void* context);
  int (*insert_auth_key)(struct fid_av* av, const void* auth_key, size_t auth_key_size, fi_addr_t* fi_addr,
                         uint64_t flags);
  int (*lookup_auth_key)(struct fid_av* av, fi_addr_t fi_addr, void* auth_key, size_t* auth_key_size);
  int (*set_user_id)(struct fid_av* av, fi_addr_t fi_addr, fi_addr_t user_id, uint64_t flags);
};

struct fid_av {
  struct fid fid;
  struct fi_ops_av* ops;
};

static inline int fi_av_open(struct fid_domain* domain, struct fi_av_attr* attr, struct fid_av** av,
                             void* context) {
  return domain->ops->av_open(domain, attr, av, context);
}

/* Deprecated. */
static inline int fi_av_bind(struct fid_av* av, struct fid* fid, uint64_t flags) {
  return av->fid.ops->bind(&av->fid, fid, flags);
}

/* `addr` is a packed array of `count` addresses. Returns how many were inserted. */
static inline int fi_av_insert(struct fid_av* av, const void* addr, size_t count, fi_addr_t* fi_addr,
                               uint64_t flags, void* context) {
  return av->ops->insert(av, addr, count, fi_addr, flags, context);
}

static inline int fi_av_insertsvc(struct fid_av* av, const char* node, const char* service,
                                  fi_addr_t* fi_addr, uint64_t flags, void* context) {
  return av->ops->insertsvc(av, node, service, fi_addr, flags, context);
}

/* Inserts `svccnt` consecutive services on each of `nodecnt` consecutive nodes. */
static inline int fi_av_insertsym(struct fid_av* av, const char* node, size_t nodecnt, const char* service,
                                  size_t svccnt, fi_addr_t* fi_addr, uint64_t flags, void* context) {
  return av->ops->insertsym(av, node, nodecnt, service, svccnt, fi_addr, flags, context);
}

static inline int fi_av_remove(struct fid_av* av, fi_addr_t* fi_addr, size_t count, uint64_t flags) {
  return av->ops->remove(av, fi_addr, count, flags);
}

static inline int fi_av_lookup(struct fid_av* av, fi_addr_t fi_addr, void* addr, size_t* addrlen) {
  return av->ops->lookup(av, fi_addr, addr, addrlen);
}

static inline const char* fi_av_straddr(struct fid_av* av, const void* addr, char* buf, size_t* len) {
  return av->ops->straddr(av, addr, buf, len);
}

static inline int fi_av_insert_auth_key(struct fid_av* av, const void* auth_key, size_t auth_key_size,
                                        fi_addr_t* fi_addr, uint64_t flags) {
  if (!FI_CHECK_OP(av->ops, struct fi_ops_av, insert_auth_key)) return -FI_ENOSYS;
  return av->ops->insert_auth_key(av, auth_key, auth_key_size, fi_addr, flags);
}

static inline int fi_av_lookup_auth_key(struct fid_av* av, fi_addr_t addr, void* auth_key,
                                        size_t* auth_key_size) {
  if (!FI_CHECK_OP(av->ops, struct fi_ops_av, lookup_auth_key)) return -FI_ENOSYS;
  return av->ops->lookup_auth_key(av, addr, auth_key, auth_key_size);
}

static inline int fi_av_set_user_id(struct fid_av* av, fi_addr_t fi_addr, fi_addr_t user_id, uint64_t flags) {
  if (!FI_CHECK_OP(av->ops, struct fi_ops_av, set_user_id)) return -FI_ENOSYS;
  return av->ops->set_user_id(av, fi_addr, user_id, flags);
}

/* The address of one receive context of a scalable endpoint. */
static inline fi_addr_t fi_rx_addr(fi_addr_t fi_addr, int rx_index, int rx_ctx_bits) {
  return rx_ctx_bits ? fi_addr | (uint64_t)rx_index << (64 - rx_ctx_bits) : fi_addr;
}

static inline fi_addr_t fi_group_addr(fi_addr_t fi_addr, uint32_t group_id) {
  return fi_addr | (uint64_t)group_id << 32;
}

#ifdef __cplusplus
}
#endif

#endif /* FI_DOMAIN_H */
