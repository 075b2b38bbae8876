#pragma once

#include <rdma/fabric.h>

#include <string>
#include <string_view>

namespace weft {

struct Provider;

// Makes an open fabric or domain known to fi_getinfo for as long as it lives: results point to the first
// open instance, and hints may ask for a particular one.
class OpenInstance {
 public:
  OpenInstance(fid_fabric* fabric, const Provider& provider, const fi_fabric_attr& attr);
  OpenInstance(fid_domain* domain, const Provider& provider, const fi_info& info);
  OpenInstance(const OpenInstance&) = delete;
  OpenInstance& operator=(const OpenInstance&) = delete;
  ~OpenInstance();

  // The first open object of these names, or if `wanted` is given, that one if it has them. Otherwise null.
  static fid_fabric* find_fabric(const Provider& provider, std::string_view fabric, const fid_fabric* wanted);
  static fid_domain* find_domain(const Provider& provider, std::string_view fabric, std::string_view domain,
                                 const fid_domain* wanted);

 private:
  enum class Kind { kFabric, kDomain };

  OpenInstance(Kind kind, void* object, const Provider& provider, std::string_view fabric,
               std::string_view domain);
  static void* find(Kind kind, const Provider& provider, std::string_view fabric, std::string_view domain,
                    const void* wanted);

  Kind kind_;
  void* object_;
  const Provider* provider_;
  std::string fabric_name_;
  std::string domain_name_;
};

}  // namespace weft
