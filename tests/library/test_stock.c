/* Stands in for a libfabric 1.17 that has efa, cxi and psm3, of which cxi finds no device. Like the real one,
 * it has short structs, calls its own exports, and takes over a signal as it loads. */

#include <rdma/fabric.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

enum { kApi = FI_VERSION(1, 17), kDomainAttrSize = offsetof(struct fi_domain_attr, max_ep_auth_key) };
static const uint64_t kFromLayer = UINT64_C(1) << 59;

static void on_signal(int number) { (void)number; }

__attribute__((constructor)) static void take_a_signal(void) { (void)signal(SIGTERM, on_signal); }

uint32_t fi_version(void) { return kApi; }

void fi_log(const struct fi_provider* prov, enum fi_log_level level, enum fi_log_subsys subsys,
            const char* func, int line, const char* fmt, ...) {
  (void)prov, (void)level, (void)subsys, (void)func, (void)line, (void)fmt;
}

static struct fi_info* new_entry(void) {
  struct fi_info* info = calloc(1, sizeof *info);
  void* short_attr = calloc(1, kDomainAttrSize);
  info->domain_attr = short_attr;
  info->fabric_attr = calloc(1, sizeof *info->fabric_attr);
  return info;
}

struct fi_info* fi_dupinfo(const struct fi_info* info) {
  return info == NULL ? new_entry() : NULL;
}

void fi_freeinfo(struct fi_info* info) {
  for (struct fi_info* next = NULL; info != NULL; info = next) {
    next = info->next;
    free(info->fabric_attr->prov_name);
    free(info->fabric_attr);
    free(info->domain_attr);
    free(info);
  }
}

static void prepend(struct fi_info** list, const char* name, const char* wanted, uint32_t version) {
  if (wanted != NULL && strstr(name, wanted) == NULL) return;
  struct fi_info* info = new_entry();
  info->fabric_attr->prov_name = strdup(name);
  info->fabric_attr->prov_version = FI_VERSION(117, 0);
  info->fabric_attr->api_version = version;
  info->next = *list;
  *list = info;
}

/* NOLINTNEXTLINE(misc-no-recursion): a layered provider finds its core that way */
int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** info) {
  if (version > kApi) return -FI_ENOSYS;
  const char* wanted = hints != NULL ? hints->fabric_attr->prov_name : NULL;
  struct fi_info* core = NULL;
  int (*volatile ask_again)(uint32_t, const char*, const char*, uint64_t, const struct fi_info*,
                            struct fi_info**) = fi_getinfo;
  *info = NULL;
  if ((flags & FI_PROV_ATTR_ONLY) != 0) {
    prepend(info, "cxi", NULL, version);
    prepend(info, "ofi_rxd", NULL, version);
  } else if ((flags & kFromLayer) == 0 && ask_again(version, node, service, kFromLayer, NULL, &core) == 0) {
    prepend(info, "efa;ofi_rxd", wanted, version);
    fi_freeinfo(core);
  }
  prepend(info, "psm3", wanted, version);
  prepend(info, "efa", wanted, version);
  prepend(info, "tcp", wanted, version);
  return *info != NULL ? 0 : -FI_ENODATA;
}

/* The fabric's context is an fi_info such as a connection request would carry. */
int fi_fabric(struct fi_fabric_attr* attr, struct fid_fabric** fabric, void* context) {
  static const struct fi_provider provider = {.name = "stand-in"};
  static struct fid_fabric only;
  (void)context;
  fi_log(&provider, FI_LOG_WARN, FI_LOG_FABRIC, __func__, __LINE__, "opened %s", attr->prov_name);
  only.api_version = attr->api_version;
  only.fid.context = fi_dupinfo(NULL);
  *fabric = &only;
  return 0;
}

int fi_open(uint32_t version, const char* name, void* attr, size_t attr_len, uint64_t flags, struct fid** fid,
            void* context) {
  (void)attr, (void)attr_len, (void)flags, (void)fid, (void)context;
  return version <= kApi && strcmp(name, "mr_cache") == 0 ? 0 : -FI_EINVAL;
}

int fi_getparams(struct fi_param** params, int* count) {
  static struct fi_param list[] = {{"FI_EFA_TX_SIZE", FI_PARAM_INT, "Theirs.", NULL},
                                   {"FI_PROVIDER", FI_PARAM_STRING, "Theirs.", NULL}};
  *params = list;
  *count = 2;
  return 0;
}

void fi_freeparams(struct fi_param* params) { (void)params; }

#pragma GCC visibility pop
