#pragma once

#include <rdma/fabric.h>

#include <optional>
#include <string>
#include <vector>

#include "api/discovery/query.h"
#include "api/parameter.h"
#include "base/os/shared_library.h"

namespace weft {

// A libfabric that is not Weft, loaded behind it for the providers that Weft lacks. Only discovery and
// fi_fabric pass through here: what that library opens carries its own tables.
class StockLibrary {
 public:
  // Binds and starts it. Throws Failure.
  explicit StockLibrary(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }

  // Nothing unless it has each layer of `provider`.
  [[nodiscard]] std::optional<uint32_t> version_of(std::string_view provider) const;
  // Whether `provider` offers anything at all on this host.
  [[nodiscard]] bool finds_device(std::string_view provider) const;

  // The entries that have the layers of `provider`, or null with the reason in `objections`.
  InfoPtr ask(std::string_view provider, const Query& query, Objections& objections) const;
  // Throws Failure.
  fid_fabric* open_fabric(fi_fabric_attr attr, void* context) const;
  // fi_open.
  int open(uint32_t version, const char* name, void* attr, size_t attr_size, uint64_t flags, fid** object,
           void* context) const;

  [[nodiscard]] std::vector<Parameter> parameters() const;

 private:
  // fi_getinfo, with the answer copied into entries of our own.
  int getinfo(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
              InfoPtr& answer) const;

  std::string path_;
  SharedLibrary library_;
  decltype(&fi_getinfo) getinfo_ = nullptr;
  decltype(&fi_freeinfo) freeinfo_ = nullptr;
  decltype(&fi_fabric) fabric_ = nullptr;
  Abi abi_;
  uint32_t api_version_ = 0;
  InfoPtr providers_;  // Only their names and versions.
};

}  // namespace weft
