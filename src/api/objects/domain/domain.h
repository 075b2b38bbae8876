#pragma once

#include <functional>
#include <mutex>
#include <unordered_set>

#include "api/info.h"
#include "api/objects/calls/deferred_work.h"
#include "api/objects/fabric/fabric.h"
#include "engine/rma/region.h"
#include "runtime/worker.h"

namespace weft {

class EndpointObject;
class EventQueue;

class Domain final : public Object<Domain, fid_domain>, public WorkerMember {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_DOMAIN;

  Domain(Fabric& fabric, InfoPtr info, void* context);
  ~Domain();

  [[nodiscard]] Fabric& fabric() const { return *fabric_; }
  [[nodiscard]] const fi_info& info() const { return *info_; }
  [[nodiscard]] uint32_t api_version() const { return fabric_->api_version; }
  [[nodiscard]] uint32_t address_format() const { return info_->addr_format; }
  // With the legacy values spelled out as bits.
  [[nodiscard]] int region_mode() const { return region_mode_; }
  [[nodiscard]] EventQueue* event_queue() const { return event_queue_.get(); }
  [[nodiscard]] bool registers_asynchronously() const { return registers_asynchronously_; }
  RegionTable& regions() { return regions_; }
  DeferredWork& deferred_work() { return deferred_work_; }

  // Whom a new object shares its worker with: the domain once it is unified, and otherwise nobody.
  WorkerMember* common_member() { return unified_ ? this : nullptr; }
  // Puts `member` and every endpoint, present and future, on one worker. That is the price of a feature
  // through which any endpoint may touch one object.
  void unify(WorkerMember& member);

  void add_endpoint(EndpointObject& endpoint);
  void remove_endpoint(EndpointObject& endpoint) noexcept;
  // With each endpoint's lock held in turn.
  void for_each_endpoint(const std::function<void(EndpointObject&)>& visitor);

  int bind(struct fid* other, uint64_t flags);
  int control(int command, void* argument);

 private:
  int open_address_vector(fi_av_attr* attr, fid_av** vector, void* context);
  int open_completion_queue(fi_cq_attr* attr, fid_cq** queue, void* context);
  int open_endpoint(fi_info* info, fid_ep** endpoint, void* context);
  int open_endpoint_with_flags(fi_info* info, fid_ep** endpoint, uint64_t flags, void* context);
  int open_scalable_endpoint(fi_info* info, fid_ep** endpoint, void* context);
  int open_counter(fi_cntr_attr* attr, fid_cntr** counter, void* context);
  int open_poll_set(fi_poll_attr* attr, fid_poll** set);
  int open_shared_transmit(fi_tx_attr* attr, fid_stx** shared, void* context);
  int open_shared_receive(fi_rx_attr* attr, fid_ep** shared, void* context);
  int query_atomic(fi_datatype datatype, fi_op op, fi_atomic_attr* attr, uint64_t flags);
  // In collective_calls.cpp.
  int query_collective(fi_collective_op operation, fi_collective_attr* attr, uint64_t flags);

  Use<Fabric> fabric_;
  InfoPtr info_;
  OpenInstance open_;
  int region_mode_;
  Use<EventQueue> event_queue_;
  bool registers_asynchronously_ = false;
  RegionTable regions_;
  DeferredWork deferred_work_;

  // Taken before any worker's lock.
  std::mutex mutex_;
  std::atomic<bool> unified_;
  std::unordered_set<EndpointObject*> endpoints_;
};

}  // namespace weft
