// What the system knows about network hardware.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

struct PciAddress {
  uint16_t domain;
  uint8_t bus;
  uint8_t device;
  uint8_t function;
};

// A network card, or what stands in for one. Whatever is not known is empty or 0.
struct Adapter {
  std::string name;
  std::string driver;
  std::string firmware;
  std::string vendor_id;  // "0x15b3"
  std::string device_id;
  std::string revision;
  std::optional<PciAddress> pci;
  std::string link_address;
  std::string link_type;  // "Ethernet"
  uint64_t speed = 0;     // Bits per second.
  uint32_t mtu = 0;
};

// Adds what the kernel knows of the interface that `adapter` names, but for its speed and MTU.
void describe_interface(Adapter& adapter);

// Turns the description of an interface into that of its port on the RDMA device `device`.
void describe_rdma_device(Adapter& adapter, const std::string& device);

// The driver of each RDMA device, and "cxi" if there is a Slingshot device, which is not one of those.
std::vector<std::string> fabric_drivers();

}  // namespace weft
