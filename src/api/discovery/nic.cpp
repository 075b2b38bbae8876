#include "api/discovery/nic.h"

#include <new>

#include "api/boundary.h"
#include "api/text/describe.h"
#include "base/text.h"

namespace weft {
namespace {

char* text_or_null(const std::string& text) {
  return text.empty() ? nullptr : const_cast<char*>(text.c_str());
}

// Its strings are the adapter's, which all its copies share: a host may have thousands of entries.
class Nic : public fid_nic {
 public:
  Nic(const std::shared_ptr<const Adapter>& adapter, bool with_bus)
      : Nic(adapter, device_of(*adapter), with_bus ? bus_of(*adapter) : fi_bus_attr{}, link_of(*adapter)) {}
  Nic(const Nic&) = delete;
  Nic& operator=(const Nic&) = delete;

 private:
  Nic(std::shared_ptr<const Adapter> adapter, const fi_device_attr& device, const fi_bus_attr& bus,
      const fi_link_attr& link)
      : fid_nic{{FI_CLASS_NIC, nullptr, table()}, &device_, &bus_, &link_, nullptr},
        adapter_(std::move(adapter)),
        device_(device),
        bus_(bus),
        link_(link) {}

  static fi_device_attr device_of(const Adapter& adapter) {
    return {.name = text_or_null(adapter.name),
            .device_id = text_or_null(adapter.device_id),
            .device_version = text_or_null(adapter.revision),
            .vendor_id = text_or_null(adapter.vendor_id),
            .driver = text_or_null(adapter.driver),
            .firmware = text_or_null(adapter.firmware)};
  }

  static fi_bus_attr bus_of(const Adapter& adapter) {
    const auto& pci = adapter.pci;
    if (!pci) return {};
    return {.bus_type = FI_BUS_PCI, .attr = {.pci = {pci->domain, pci->bus, pci->device, pci->function}}};
  }

  static fi_link_attr link_of(const Adapter& adapter) {
    return {.address = text_or_null(adapter.link_address),
            .mtu = adapter.mtu,
            .speed = adapter.speed,
            .state = FI_LINK_UP,
            .network_type = text_or_null(adapter.link_type)};
  }

  static const Nic& from(const struct fid* handle) {
    return static_cast<const Nic&>(*reinterpret_cast<const fid_nic*>(handle));
  }

  static int close(struct fid* handle) {
    delete &from(handle);
    return 0;
  }

  static int control(struct fid* handle, int command, void* argument) {
    if (command != FI_DUP) return -FI_ENOSYS;
    if (argument == nullptr) return -FI_EINVAL;
    const Nic& self = from(handle);
    Nic* copy = new (std::nothrow) Nic(self.adapter_, self.device_, self.bus_, self.link_);
    *static_cast<fid_nic**>(argument) = copy;
    return copy != nullptr ? 0 : -FI_ENOMEM;
  }

  // Appends, because another libfabric passes the text of the entry so far.
  static int print(const struct fid* handle, char* buffer, size_t size) {
    return guarded(kCoreLog, FI_LOG_CORE, [&] {
      const size_t used = bounded_text(buffer, size).size();
      if (used < size) buffer[used + describe_nic(from(handle)).copy(buffer + used, size - used - 1)] = '\0';
      return 0;
    });
  }

  static fi_ops* table() {
    static constinit fi_ops ops{
        .size = sizeof(fi_ops),
        .close = close,
        .bind = [](struct fid*, struct fid*, uint64_t) { return -FI_ENOSYS; },
        .control = control,
        .ops_open = [](struct fid*, const char*, uint64_t, void**, void*) { return -FI_ENOSYS; },
        .tostr = print};
    return &ops;
  }

  std::shared_ptr<const Adapter> adapter_;
  fi_device_attr device_;
  fi_bus_attr bus_;
  fi_link_attr link_;
};

}  // namespace

fid_nic* make_nic(const std::shared_ptr<const Adapter>& adapter, bool with_bus) {
  return new Nic(adapter, with_bus);
}

}  // namespace weft
