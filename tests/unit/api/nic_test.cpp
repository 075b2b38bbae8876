#include <gmock/gmock.h>

#include <array>

#include "api/discovery/builtin.h"
#include "api/discovery/nic.h"
#include "api/discovery/placement.h"
#include "unit/fresh_process.h"
#include "unit/made_up_host.h"

namespace weft {
namespace {

InfoPtr first_entry_of(const Provider& provider) {
  Query query(kApiVersion, nullptr, nullptr, 0, nullptr, kAbi19);
  Objections objections;
  return ask_builtin(provider, query, objections);
}

DomainOffer offer_on(const char* domain, const char* interface, const char* host) {
  return {domain, "fabric", Address::resolve_all(host, nullptr, kAnyFamily, true).at(0),
          2044,   1000,     interface};
}

TEST(NicOfEntry, DescribesAnInterface) {
  const Provider provider{.name = "test",
                          .carriers = {.tcp = true},
                          .endpoints = {{{FI_EP_RDM, FI_PROTO_XNET}}},
                          .domains = [](const Provider&, const std::vector<Interface>&) {
                            return std::vector{offer_on("lo", "lo", "127.0.0.1")};
                          }};
  const InfoPtr info = first_entry_of(provider);
  ASSERT_NE(info->nic, nullptr);
  EXPECT_STREQ(info->nic->device_attr->name, "lo");
  EXPECT_EQ(info->nic->device_attr->vendor_id, nullptr);
  EXPECT_EQ(info->nic->bus_attr->bus_type, FI_BUS_UNKNOWN);
  EXPECT_STREQ(info->nic->link_attr->network_type, "Loopback");
  EXPECT_EQ(info->nic->link_attr->mtu, 2044U);
  EXPECT_EQ(info->nic->link_attr->speed, 1000U);
}

TEST(NicOfEntry, DescribesThePortOfAnRdmaDevice) {
  if (!can_make_up_hosts()) GTEST_SKIP() << "this needs the right to make namespaces";
  in_fresh_process({}, [] {
    make_up_host({{"class/infiniband/mlx4_0/device/uevent", "DRIVER=mlx4_core\nPCI_SLOT_NAME=0001:3b:1f.2"},
                  {"class/infiniband/mlx4_0/fw_ver", "2.42.5000"},
                  {"class/infiniband/mlx4_0/ports/1/rate", "56 Gb/sec (4X FDR)"},
                  {"class/infiniband/mlx4_0/ports/2/rate", "2.5 Gb/sec (1X SDR)"},
                  {"class/infiniband/mlx4_0/ports/2/link_layer", "InfiniBand"},
                  {"class/infiniband/mlx4_0/ports/2/gids/0", "fe80::1"},
                  {"class/net/ib1/dev_port", "1"},
                  {"bus/pci/devices/0001:3b:1f.2/vendor", "0x15b3"},
                  {"bus/pci/devices/0001:3b:1f.2/device", "0x1003"}});
    const Provider provider{
        .name = "test",
        .carriers = {.verbs = true},
        .endpoints = {{{FI_EP_RDM, FI_PROTO_RXM}}},
        .domains = [](const Provider&, const std::vector<Interface>&) {
          return std::vector{offer_on("mlx4_0", "ib1", "192.0.2.1"), offer_on("mlx4_1", "ib2", "192.0.2.2")};
        }};
    // The copy outlives its original.
    const InfoPtr copy = duplicate(*first_entry_of(provider));
    EXPECT_THAT(fi_tostr(copy.get(), FI_TYPE_INFO), testing::EndsWith(R"(
    nic:
        fi_device_attr:
            name: mlx4_0
            device_id: 0x1003
            device_version: (null)
            vendor_id: 0x15b3
            driver: mlx4_core
            firmware: 2.42.5000
        fi_bus_attr:
            bus_type: FI_BUS_PCI
            fi_pci_attr:
                domain_id: 1
                bus_id: 59
                device_id: 31
                function_id: 2
        fi_link_attr:
            address: fe80::1
            mtu: 2044
            speed: 2500000000
            state: FI_LINK_UP
            network_type: InfiniBand
)"));
  });
}

TEST(NicOfEntry, AnInterfaceShowsItsBusOnlyWithoutARival) {
  std::vector<Placement> placements{{.domain = offer_on("lo", "lo", "127.0.0.1")},
                                    {.domain = offer_on("eth0", "eth0", "192.0.2.1")},
                                    {.domain = offer_on("eth0", "eth0", "2001:db8::1")}};
  EXPECT_TRUE(has_one_interface(placements));
  placements.push_back({.domain = offer_on("bond0", "bond0", "198.51.100.1")});
  EXPECT_FALSE(has_one_interface(placements));

  const auto card = std::make_shared<const Adapter>(Adapter{.pci = PciAddress{0, 3, 0, 0}});
  for (const bool with_bus : {false, true}) {
    const InfoPtr info = allocate_info();
    info->nic = make_nic(card, with_bus);
    EXPECT_EQ(info->nic->bus_attr->bus_type, with_bus ? FI_BUS_PCI : FI_BUS_UNKNOWN);
  }
}

TEST(NicOfEntry, PrintsAfterWhatIsThereAndWithinTheBuffer) {
  const InfoPtr info = allocate_info();
  fid_nic* nic = info->nic = make_nic(std::make_shared<const Adapter>(), false);
  std::array<char, 16> text{"before\n"};
  EXPECT_EQ(nic->fid.ops->tostr(&nic->fid, text.data(), text.size()), 0);
  EXPECT_STREQ(text.data(), "before\n    nic:");
}

}  // namespace
}  // namespace weft
