#include "api/objects/open_fabric.h"
#include "base/failure.h"

namespace weft {

// Lets the library link while src/api/objects is empty. Any other definition replaces it.
[[gnu::weak]] fid_fabric* open_fabric(const Provider&, const fi_fabric_attr&, void*) {
  fail(FI_ENOSYS, "this build has no fabric objects");
}

}  // namespace weft
