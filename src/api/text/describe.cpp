#include "api/text/describe.h"

#include <fmt/core.h>
#include <rdma/fi_domain.h>

#include <array>
#include <cstring>

#include "api/text/names.h"
#include "base/net/address.h"
#include "base/text.h"

namespace weft {
namespace {

// One struct: a heading, then its fields one level deeper.
class Block {
 public:
  Block(std::string& out, size_t depth, const char* heading) : out_(out), depth_(depth + 1) {
    out_.append(depth * kIndent, ' ').append(heading).append(":\n");
  }

  std::string& out() const { return out_; }
  size_t depth() const { return depth_; }

  void text(const char* field, std::string_view value) const {
    out_.append(depth_ * kIndent, ' ').append(field).append(": ").append(value).append("\n");
  }
  void string(const char* field, const char* value) const {
    text(field, value != nullptr ? value : "(null)");
  }
  void number(const char* field, uint64_t value) const { text(field, std::to_string(value)); }
  void integer(const char* field, int value) const { text(field, std::to_string(value)); }
  void hex(const char* field, uint64_t value) const { text(field, fmt::format("{:#x}", value)); }
  void pointer(const char* field, const void* value) const {
    text(field, value != nullptr ? fmt::format("{}", value) : "(nil)");
  }
  void name(const char* field, NameTable table, uint64_t value) const { text(field, name_of(table, value)); }
  void flags(const char* field, NameTable table, uint64_t value) const {
    text(field, "[ " + flag_names(table, value) + " ]");
  }
  void contexts(const char* field, size_t count) const {
    text(field, count == FI_SHARED_CONTEXT ? "FI_SHARED_CONTEXT" : std::to_string(count));
  }

 private:
  static constexpr size_t kIndent = 4;

  std::string& out_;
  size_t depth_;
};

void fill(const Block& block, const fi_tx_attr& attr) {
  block.flags("caps", names::kCaps, attr.caps);
  block.flags("mode", names::kModes, attr.mode);
  block.flags("op_flags", names::kOperationFlags, attr.op_flags);
  block.flags("msg_order", names::kOrders, attr.msg_order);
  block.number("inject_size", attr.inject_size);
  block.number("size", attr.size);
  block.number("iov_limit", attr.iov_limit);
  block.number("rma_iov_limit", attr.rma_iov_limit);
  block.hex("tclass", attr.tclass);
}

void fill(const Block& block, const fi_rx_attr& attr) {
  block.flags("caps", names::kCaps, attr.caps);
  block.flags("mode", names::kModes, attr.mode);
  block.flags("op_flags", names::kOperationFlags, attr.op_flags);
  block.flags("msg_order", names::kOrders, attr.msg_order);
  block.number("size", attr.size);
  block.number("iov_limit", attr.iov_limit);
}

void fill(const Block& block, const fi_ep_attr& attr) {
  block.name("type", names::kEndpointTypes, attr.type);
  block.name("protocol", names::kProtocols, attr.protocol);
  block.number("protocol_version", attr.protocol_version);
  block.number("max_msg_size", attr.max_msg_size);
  block.number("msg_prefix_size", attr.msg_prefix_size);
  block.number("max_order_raw_size", attr.max_order_raw_size);
  block.number("max_order_war_size", attr.max_order_war_size);
  block.number("max_order_waw_size", attr.max_order_waw_size);
  block.text("mem_tag_format", fmt::format("{:#018x}", attr.mem_tag_format));
  block.contexts("tx_ctx_cnt", attr.tx_ctx_cnt);
  block.contexts("rx_ctx_cnt", attr.rx_ctx_cnt);
  block.number("auth_key_size", attr.auth_key_size);
}

void fill(const Block& block, const fi_domain_attr& attr) {
  block.pointer("domain", attr.domain);
  block.string("name", attr.name);
  block.name("threading", names::kThreadingModels, attr.threading);
  block.name("progress", names::kProgressModels, attr.data_progress);
  block.name("resource_mgmt", names::kResourceManagement, attr.resource_mgmt);
  block.name("av_type", names::kAvTypes, attr.av_type);
  block.flags("mr_mode", names::kMrModes, static_cast<unsigned>(attr.mr_mode));
  block.number("mr_key_size", attr.mr_key_size);
  block.number("cq_data_size", attr.cq_data_size);
  block.number("cq_cnt", attr.cq_cnt);
  block.number("ep_cnt", attr.ep_cnt);
  block.number("tx_ctx_cnt", attr.tx_ctx_cnt);
  block.number("rx_ctx_cnt", attr.rx_ctx_cnt);
  block.number("max_ep_tx_ctx", attr.max_ep_tx_ctx);
  block.number("max_ep_rx_ctx", attr.max_ep_rx_ctx);
  block.number("max_ep_stx_ctx", attr.max_ep_stx_ctx);
  block.number("max_ep_srx_ctx", attr.max_ep_srx_ctx);
  block.number("cntr_cnt", attr.cntr_cnt);
  block.number("mr_iov_limit", attr.mr_iov_limit);
  block.flags("caps", names::kCaps, attr.caps);
  block.flags("mode", names::kModes, attr.mode);
  block.number("auth_key_size", attr.auth_key_size);
  block.number("max_err_data", attr.max_err_data);
  block.number("mr_cnt", attr.mr_cnt);
  block.hex("tclass", attr.tclass);
  block.number("max_ep_auth_key", attr.max_ep_auth_key);
  block.number("max_group_id", attr.max_group_id);
  block.number("max_cntr_value", attr.max_cntr_value);
  block.number("max_err_cntr_value", attr.max_err_cntr_value);
}

void fill(const Block& block, const fi_fabric_attr& attr) {
  block.string("name", attr.name);
  block.string("prov_name", attr.prov_name);
  block.text("prov_version", version_text(attr.prov_version));
  block.text("api_version", version_text(attr.api_version));
}

void fill(const Block& block, const fi_av_attr& attr) {
  block.name("type", names::kAvTypes, attr.type);
  block.integer("rx_ctx_bits", attr.rx_ctx_bits);
  block.number("count", attr.count);
  block.number("ep_per_node", attr.ep_per_node);
  block.string("name", attr.name);
  block.pointer("map_addr", attr.map_addr);
  block.flags("flags", names::kAvFlags, attr.flags);
}

void fill(const Block& block, const fi_cq_attr& attr) {
  block.number("size", attr.size);
  block.flags("flags", names::kOperationFlags, attr.flags);
  block.name("format", names::kCqFormats, attr.format);
  block.name("wait_obj", names::kWaitObjects, attr.wait_obj);
  block.integer("signaling_vector", attr.signaling_vector);
  block.name("wait_cond", names::kWaitConditions, attr.wait_cond);
}

void fill(const Block& block, const fi_mr_attr& attr) {
  block.pointer("mr_iov", attr.mr_iov);
  block.number("iov_count", attr.iov_count);
  block.flags("access", names::kCaps, attr.access);
  block.number("offset", attr.offset);
  block.hex("requested_key", attr.requested_key);
  block.pointer("context", attr.context);
  block.number("auth_key_size", attr.auth_key_size);
  block.name("iface", names::kMemoryKinds, attr.iface);
}

void fill(const Block& block, const fi_cntr_attr& attr) {
  block.name("events", names::kCounterEvents, attr.events);
  block.name("wait_obj", names::kWaitObjects, attr.wait_obj);
  block.hex("flags", attr.flags);
}

void fill(const Block& block, const fi_cq_err_entry& entry) {
  block.pointer("op_context", entry.op_context);
  block.flags("flags", names::kCompletionFlags, entry.flags);
  block.number("len", entry.len);
  block.pointer("buf", entry.buf);
  block.number("data", entry.data);
  block.hex("tag", entry.tag);
  block.number("olen", entry.olen);
  block.text("err", fmt::format("{} ({})", fi_strerror(entry.err), entry.err));
  block.integer("prov_errno", entry.prov_errno);
  block.pointer("err_data", entry.err_data);
  block.number("err_data_size", entry.err_data_size);
  block.hex("src_addr", entry.src_addr);
}

void fill(const Block& block, const fi_device_attr& attr) {
  block.string("name", attr.name);
  block.string("device_id", attr.device_id);
  block.string("device_version", attr.device_version);
  block.string("vendor_id", attr.vendor_id);
  block.string("driver", attr.driver);
  block.string("firmware", attr.firmware);
}

void fill(const Block& block, const fi_bus_attr& attr) {
  block.name("bus_type", names::kBusTypes, attr.bus_type);
  if (attr.bus_type != FI_BUS_PCI) return;
  const Block pci(block.out(), block.depth(), "fi_pci_attr");
  pci.number("domain_id", attr.attr.pci.domain_id);
  pci.number("bus_id", attr.attr.pci.bus_id);
  pci.number("device_id", attr.attr.pci.device_id);
  pci.number("function_id", attr.attr.pci.function_id);
}

void fill(const Block& block, const fi_link_attr& attr) {
  block.string("address", attr.address);
  block.number("mtu", attr.mtu);
  block.number("speed", attr.speed);
  block.name("state", names::kLinkStates, attr.state);
  block.string("network_type", attr.network_type);
}

template <typename Attributes>
void nest(const Block& parent, const char* heading, const Attributes* attributes) {
  if (attributes == nullptr) {
    parent.string(heading, nullptr);
  } else {
    fill(Block(parent.out(), parent.depth(), heading), *attributes);
  }
}

std::string describe_address(uint32_t format, const void* address, size_t length) {
  if (address == nullptr) return "(null)";
  const auto* bytes = static_cast<const char*>(address);
  if (format == FI_ADDR_STR) return std::string(bounded_text(bytes, length));
  if (const auto known = Address::decode(format, address, length)) return known->to_string();
  std::string text = "0x";
  for (size_t i = 0; i < length; ++i) text += fmt::format("{:02x}", static_cast<uint8_t>(bytes[i]));
  return text;
}

std::string describe_object(const fid& object) {
  if (!FI_CHECK_OP(object.ops, struct fi_ops, tostr)) return name_of(names::kClasses, object.fclass);
  std::array<char, 4096> text{};
  object.ops->tostr(&object, text.data(), text.size() - 1);
  return text.data();
}

void fill(const Block& block, const fi_info& info) {
  block.flags("caps", names::kCaps, info.caps);
  block.flags("mode", names::kModes, info.mode);
  block.name("addr_format", names::kAddressFormats, info.addr_format);
  block.number("src_addrlen", info.src_addrlen);
  block.number("dest_addrlen", info.dest_addrlen);
  block.text("src_addr", describe_address(info.addr_format, info.src_addr, info.src_addrlen));
  block.text("dest_addr", describe_address(info.addr_format, info.dest_addr, info.dest_addrlen));
  block.pointer("handle", info.handle);
  nest(block, "fi_tx_attr", info.tx_attr);
  nest(block, "fi_rx_attr", info.rx_attr);
  nest(block, "fi_ep_attr", info.ep_attr);
  nest(block, "fi_domain_attr", info.domain_attr);
  nest(block, "fi_fabric_attr", info.fabric_attr);
  if (info.nic != nullptr && FI_CHECK_OP(info.nic->fid.ops, struct fi_ops, tostr)) {
    block.out() += describe_object(info.nic->fid);
  } else {
    block.pointer("nic", info.nic);
  }
}

template <typename Struct>
std::string describe_struct(const char* heading, const void* data) {
  std::string out;
  fill(Block(out, 0, heading), *static_cast<const Struct*>(data));
  return out;
}

}  // namespace

std::string describe_nic(const fid_nic& nic) {
  std::string out;
  const Block block(out, 1, "nic");
  nest(block, "fi_device_attr", nic.device_attr);
  nest(block, "fi_bus_attr", nic.bus_attr);
  nest(block, "fi_link_attr", nic.link_attr);
  return out;
}

std::string describe(const void* data, fi_type type) {
  if (type == FI_TYPE_VERSION)
    return fmt::format("{}.{}.{}", FI_MAJOR_VERSION, FI_MINOR_VERSION, FI_REVISION_VERSION);
  if (data == nullptr) return "(null)";
  const auto flags = [&](NameTable table) { return flag_names(table, *static_cast<const uint64_t*>(data)); };
  const auto value = [&] {
    uint32_t number = 0;
    std::memcpy(&number, data, sizeof number);
    return number;
  };
  switch (type) {
    case FI_TYPE_INFO: return describe_struct<fi_info>("fi_info", data);
    case FI_TYPE_TX_ATTR: return describe_struct<fi_tx_attr>("fi_tx_attr", data);
    case FI_TYPE_RX_ATTR: return describe_struct<fi_rx_attr>("fi_rx_attr", data);
    case FI_TYPE_EP_ATTR: return describe_struct<fi_ep_attr>("fi_ep_attr", data);
    case FI_TYPE_DOMAIN_ATTR: return describe_struct<fi_domain_attr>("fi_domain_attr", data);
    case FI_TYPE_FABRIC_ATTR: return describe_struct<fi_fabric_attr>("fi_fabric_attr", data);
    case FI_TYPE_AV_ATTR: return describe_struct<fi_av_attr>("fi_av_attr", data);
    case FI_TYPE_CQ_ATTR: return describe_struct<fi_cq_attr>("fi_cq_attr", data);
    case FI_TYPE_MR_ATTR: return describe_struct<fi_mr_attr>("fi_mr_attr", data);
    case FI_TYPE_CNTR_ATTR: return describe_struct<fi_cntr_attr>("fi_cntr_attr", data);
    case FI_TYPE_CQ_ERR_ENTRY: return describe_struct<fi_cq_err_entry>("fi_cq_err_entry", data);
    case FI_TYPE_FID: return describe_object(*static_cast<const fid*>(data));
    case FI_TYPE_CAPS: return flags(names::kCaps);
    case FI_TYPE_OP_FLAGS: return flags(names::kOperationFlags);
    case FI_TYPE_MSG_ORDER: return flags(names::kOrders);
    case FI_TYPE_MODE: return flags(names::kModes);
    case FI_TYPE_CQ_EVENT_FLAGS: return flags(names::kCompletionFlags);
    case FI_TYPE_MR_MODE: return flag_names(names::kMrModes, value());
    case FI_TYPE_EP_TYPE: return name_of(names::kEndpointTypes, value());
    case FI_TYPE_ADDR_FORMAT: return name_of(names::kAddressFormats, value());
    case FI_TYPE_THREADING: return name_of(names::kThreadingModels, value());
    case FI_TYPE_PROGRESS: return name_of(names::kProgressModels, value());
    case FI_TYPE_PROTOCOL: return name_of(names::kProtocols, value());
    case FI_TYPE_AV_TYPE: return name_of(names::kAvTypes, value());
    case FI_TYPE_ATOMIC_TYPE: return name_of(names::kDatatypes, value());
    case FI_TYPE_ATOMIC_OP: return name_of(names::kAtomicOperations, value());
    case FI_TYPE_EQ_EVENT: return name_of(names::kEvents, value());
    case FI_TYPE_OP_TYPE: return name_of(names::kDeferredOperations, value());
    case FI_TYPE_COLLECTIVE_OP: return name_of(names::kCollectives, value());
    case FI_TYPE_HMEM_IFACE: return name_of(names::kMemoryKinds, value());
    case FI_TYPE_CQ_FORMAT: return name_of(names::kCqFormats, value());
    case FI_TYPE_LOG_LEVEL: return name_of(names::kLogLevels, value());
    case FI_TYPE_LOG_SUBSYS: return name_of(names::kLogSubsystems, value());
    case FI_TYPE_CQ_WAIT_COND: return name_of(names::kWaitConditions, value());
    case FI_TYPE_WAIT_OBJ: return name_of(names::kWaitObjects, value());
    case FI_TYPE_VERSION: break;
  }
  return "Unknown type";
}

}  // namespace weft
