// Owners for what libfabric hands out, and its error codes as exceptions.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <cstring>
#include <memory>
#include <string>

#include "base/failure.h"

namespace weft::tools {

// Throws if `result`, which `call` returned, is an error.
inline void require(ssize_t result, const char* call) {
  if (result < 0) [[unlikely]] {
    const int code = static_cast<int>(-result);
    fail(code, "{}: {}", call, fi_strerror(code));
  }
}

struct CloseObject {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
};

template <class Object>
using Handle = std::unique_ptr<Object, CloseObject>;

// Owns what `opener(Object**)` opens.
template <class Object, class Opener>
Handle<Object> open_handle(const char* call, Opener opener) {
  Object* object = nullptr;
  require(opener(&object), call);
  return Handle<Object>(object);
}

struct FreeInfo {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};

using Info = std::unique_ptr<fi_info, FreeInfo>;

inline Info copy_info(const fi_info* original) {
  Info info(fi_dupinfo(original));
  if (!info) fail(FI_ENOMEM, "fi_dupinfo: out of memory");
  return info;
}

inline Info empty_info() { return copy_info(nullptr); }

// A name for an fi_info to own. An empty one stays unset.
inline char* info_string(const std::string& text) { return text.empty() ? nullptr : strdup(text.c_str()); }

}  // namespace weft::tools
