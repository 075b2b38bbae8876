/* A provider that answers fi_getinfo and fi_fabric and no more. Under a utility's NAME it layers itself over
 * whichever cores the library shows it. */
#include <rdma/providers/fi_log.h>
#include <stdio.h>
#include <string.h>

#define CORE_PROVIDERS_ONLY (1ULL << 59)

static struct fi_provider provider;

static int getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
                   const struct fi_info* hints, struct fi_info** info) {
  if (strncmp(NAME, "ofi_", 4) == 0)
    return fi_getinfo(version, node, service, flags | CORE_PROVIDERS_ONLY, NULL, info);
  if (hints != NULL && hints->caps != 0) {
    FI_WARN(&provider, FI_LOG_CORE, "it has %s capabilities\n", "no");
    return -FI_ENODATA;
  }
  *info = fi_allocinfo();
  return *info != NULL ? 0 : -FI_ENOMEM;
}

static int fabric(struct fi_fabric_attr* attr, struct fid_fabric** opened, void* context) {
  static struct fid_fabric only;
  (void)attr;
  (void)context;
  only.fid.context = NAME;
  *opened = &only;
  return 0;
}

static void cleanup(void) {
  int noisy = 0;
  if (fi_param_get(&provider, "noisy", &noisy) == 0 && noisy) fputs(NAME " cleaned up\n", stderr);
}

static struct fi_provider provider = {
    .version = FI_VERSION(VERSION, 0),
    .fi_version = FI_VERSION(1, 18),
    .name = NAME,
    .getinfo = getinfo,
    .fabric = fabric,
    .cleanup = cleanup,
};

FI_EXT_INI {
  /* Real plug-ins look around while they start. */
  struct fi_info* others = NULL;
  fi_getinfo(FI_VERSION(1, 18), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &others);
  fi_freeinfo(others);
  fi_param_define(&provider, "noisy", FI_PARAM_BOOL, "Announce the clean-up.");
  return &provider;
}
