// Collective operations between the two sides.
#pragma once

#include <rdma/fi_collective.h>

#include <optional>

#include "bench/patterns.h"
#include "client/endpoint.h"

namespace weft::tools {

class Group {
 public:
  explicit Group(Endpoint& endpoint);

  // Each returns the seconds an operation takes, or nothing if there is none of that size.
  double measure_barrier(Timer& timer);
  std::optional<double> measure_broadcast(Timer& timer, size_t bytes);
  std::optional<double> measure_allreduce(Timer& timer, size_t bytes);

 private:
  template <class Call>
  void run(const char* name, Call call) {
    endpoint_.post(name, call);
    endpoint_.drain();
  }

  Endpoint& endpoint_;
  Handle<fid_av_set> members_;
  Handle<fid_mc> membership_;
  fi_addr_t address_ = FI_ADDR_NOTAVAIL;
};

}  // namespace weft::tools
