#include "transport/shm/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace weft::shm {

Descriptor Segment::create_file() {
  Descriptor file(memfd_create("weft-link", MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot create shared memory");
  if (ftruncate(file.get(), sizeof(Layout)) != 0) fail_errno("cannot size shared memory");
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_errno("cannot seal shared memory");
  }
  return file;
}

Segment::Segment(const Descriptor& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0 ||
      std::cmp_less(status.st_size, sizeof(Layout))) {
    fail(FI_EPROTO, "the shared memory is not a sealed file of at least {} bytes", sizeof(Layout));
  }

  void* mapping = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapping == MAP_FAILED) fail_errno("cannot map shared memory");
  layout_.reset(static_cast<Layout*>(mapping));
}

void Segment::release_bulk(int side) const { madvise(&layout_->bulk[side], kBulkSize, MADV_REMOVE); }

void Segment::Unmap::operator()(Layout* layout) const { munmap(layout, sizeof(Layout)); }

}  // namespace weft::shm
