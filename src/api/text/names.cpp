#include "api/text/names.h"

#include <fmt/core.h>
#include <rdma/fi_trigger.h>
#include <rdma/providers/fi_log.h>

#include <algorithm>

#include "base/net/address.h"

#include "api/abi.h"

namespace weft {
namespace {

const char* find_name(NameTable table, uint64_t value) {
  const auto found =
      std::find_if(table.begin(), table.end(), [&](NamedValue row) { return row.value == value; });
  return found != table.end() ? found->name : nullptr;
}

}  // namespace

bool is_named(NameTable table, uint64_t value) { return find_name(table, value) != nullptr; }

std::string name_of(NameTable table, uint64_t value) {
  const char* name = find_name(table, value);
  return name != nullptr ? name : fmt::format("Unknown ({})", value);
}

std::string flag_names(NameTable table, uint64_t flags) {
  std::string text;
  const auto append = [&](std::string_view name) { text.append(text.empty() ? "" : ", ").append(name); };
  for (const auto& [bits, name] : table) {
    if ((flags & bits) != bits) continue;
    append(name);
    flags &= ~bits;
  }
  if (flags != 0) append(fmt::format("{:#x}", flags));
  return text;
}

std::string version_text(uint32_t version) {
  return fmt::format("{}.{}", FI_MAJOR(version), FI_MINOR(version));
}

#define N(constant) \
  NamedValue { static_cast<uint64_t>(constant), #constant }
#define TABLE(table, ...)                                    \
  static constexpr NamedValue table##Rows[] = {__VA_ARGS__}; \
  constinit const NameTable names::table = table##Rows

TABLE(kCaps, N(FI_MSG), N(FI_RMA), N(FI_TAGGED), N(FI_ATOMIC), N(FI_MULTICAST), N(FI_COLLECTIVE), N(FI_READ),
      N(FI_WRITE), N(FI_RECV), N(FI_SEND), N(FI_REMOTE_READ), N(FI_REMOTE_WRITE), N(FI_MULTI_RECV),
      N(FI_REMOTE_CQ_DATA), N(FI_TRIGGER), N(FI_FENCE), N(FI_AV_USER_ID), N(FI_PEER),
      N(FI_TAGGED_DIRECTED_RECV), N(FI_TAGGED_MULTI_RECV), N(FI_HMEM), N(FI_EXACT_DIRECTED_RECV),
      N(FI_RMA_PMEM), N(FI_SOURCE_ERR), N(FI_LOCAL_COMM), N(FI_REMOTE_COMM), N(FI_SHARED_AV), N(FI_RMA_EVENT),
      N(FI_SOURCE), N(FI_NAMED_RX_CTX), N(FI_DIRECTED_RECV), {kXpuCapability, "FI_XPU"});
TABLE(kOperationFlags, N(FI_MULTICAST), N(FI_MULTI_RECV), N(FI_REMOTE_CQ_DATA), N(FI_MORE), N(FI_PEEK),
      N(FI_TRIGGER), N(FI_FENCE), N(FI_COMPLETION), N(FI_INJECT), N(FI_INJECT_COMPLETE),
      N(FI_TRANSMIT_COMPLETE), N(FI_DELIVERY_COMPLETE), N(FI_AFFINITY), N(FI_COMMIT_COMPLETE),
      N(FI_MATCH_COMPLETE), N(FI_CLAIM), N(FI_DISCARD));
TABLE(kCompletionFlags, N(FI_SEND), N(FI_RECV), N(FI_RMA), N(FI_ATOMIC), N(FI_MSG), N(FI_TAGGED),
      N(FI_MULTICAST), N(FI_COLLECTIVE), N(FI_READ), N(FI_WRITE), N(FI_REMOTE_READ), N(FI_REMOTE_WRITE),
      N(FI_REMOTE_CQ_DATA), N(FI_MULTI_RECV), N(FI_MORE), N(FI_CLAIM));
TABLE(kModes, N(FI_CONTEXT), N(FI_MSG_PREFIX), N(FI_ASYNC_IOV), N(FI_RX_CQ_DATA), N(FI_LOCAL_MR),
      N(FI_CONTEXT2));
TABLE(kOrders, N(FI_ORDER_RAR), N(FI_ORDER_RAW), N(FI_ORDER_RAS), N(FI_ORDER_WAR), N(FI_ORDER_WAW),
      N(FI_ORDER_WAS), N(FI_ORDER_SAR), N(FI_ORDER_SAW), N(FI_ORDER_SAS), N(FI_ORDER_RMA_RAR),
      N(FI_ORDER_RMA_RAW), N(FI_ORDER_RMA_WAR), N(FI_ORDER_RMA_WAW), N(FI_ORDER_ATOMIC_RAR),
      N(FI_ORDER_ATOMIC_RAW), N(FI_ORDER_ATOMIC_WAR), N(FI_ORDER_ATOMIC_WAW));
TABLE(kCompletionOrders, N(FI_ORDER_STRICT), N(FI_ORDER_DATA));
TABLE(kMrModes, N(FI_MR_BASIC), N(FI_MR_SCALABLE), N(FI_MR_LOCAL), N(FI_MR_RAW), N(FI_MR_VIRT_ADDR),
      N(FI_MR_ALLOCATED), N(FI_MR_PROV_KEY), N(FI_MR_MMU_NOTIFY), N(FI_MR_RMA_EVENT), N(FI_MR_ENDPOINT),
      N(FI_MR_HMEM), N(FI_MR_COLLECTIVE));
TABLE(kAvFlags, N(FI_READ), N(FI_EVENT), N(FI_SYMMETRIC), N(FI_AV_USER_ID), N(FI_PEER));
TABLE(kAddressFormats, N(FI_FORMAT_UNSPEC), N(FI_SOCKADDR), N(FI_SOCKADDR_IN), N(FI_SOCKADDR_IN6),
      N(FI_SOCKADDR_IB), N(FI_ADDR_PSMX), N(FI_ADDR_GNI), N(FI_ADDR_BGQ), N(FI_ADDR_MLX), N(FI_ADDR_STR),
      N(FI_ADDR_PSMX2), N(FI_ADDR_IB_UD), N(FI_ADDR_EFA), N(FI_ADDR_PSMX3), N(FI_ADDR_OPX), N(FI_ADDR_CXI),
      N(FI_ADDR_UCX), N(FI_SOCKADDR_IP), {kOpaqueFormat, "Provider specific"});
TABLE(kEndpointTypes, N(FI_EP_UNSPEC), N(FI_EP_MSG), N(FI_EP_DGRAM), N(FI_EP_RDM));
TABLE(kProtocols, N(FI_PROTO_UNSPEC), N(FI_PROTO_RDMA_CM_IB_RC), N(FI_PROTO_IWARP), N(FI_PROTO_IB_UD),
      N(FI_PROTO_PSMX), N(FI_PROTO_UDP), N(FI_PROTO_SOCK_TCP), N(FI_PROTO_MXM), N(FI_PROTO_IWARP_RDM),
      N(FI_PROTO_IB_RDM), N(FI_PROTO_GNI), N(FI_PROTO_RXM), N(FI_PROTO_RXD), N(FI_PROTO_MLX),
      N(FI_PROTO_NETWORKDIRECT), N(FI_PROTO_PSMX2), N(FI_PROTO_SHM), N(FI_PROTO_MRAIL), N(FI_PROTO_RSTREAM),
      N(FI_PROTO_RDMA_CM_IB_XRC), N(FI_PROTO_EFA), N(FI_PROTO_PSMX3), N(FI_PROTO_RXM_TCP), N(FI_PROTO_OPX),
      N(FI_PROTO_CXI), N(FI_PROTO_XNET), N(FI_PROTO_COLL), N(FI_PROTO_UCX), N(FI_PROTO_SM2),
      N(FI_PROTO_CXI_RNR), N(FI_PROTO_LPP), N(FI_PROTO_LNX));
TABLE(kThreadingModels, N(FI_THREAD_UNSPEC), N(FI_THREAD_SAFE), N(FI_THREAD_FID), N(FI_THREAD_DOMAIN),
      N(FI_THREAD_COMPLETION), N(FI_THREAD_ENDPOINT));
TABLE(kProgressModels, N(FI_PROGRESS_UNSPEC), N(FI_PROGRESS_AUTO), N(FI_PROGRESS_MANUAL),
      N(FI_PROGRESS_CONTROL_UNIFIED));
TABLE(kResourceManagement, N(FI_RM_UNSPEC), N(FI_RM_DISABLED), N(FI_RM_ENABLED));
TABLE(kAvTypes, N(FI_AV_UNSPEC), N(FI_AV_MAP), N(FI_AV_TABLE));
TABLE(kDatatypes, N(FI_INT8), N(FI_UINT8), N(FI_INT16), N(FI_UINT16), N(FI_INT32), N(FI_UINT32), N(FI_INT64),
      N(FI_UINT64), N(FI_FLOAT), N(FI_DOUBLE), N(FI_FLOAT_COMPLEX), N(FI_DOUBLE_COMPLEX), N(FI_LONG_DOUBLE),
      N(FI_LONG_DOUBLE_COMPLEX), N(FI_INT128), N(FI_UINT128), N(FI_FLOAT16), N(FI_BFLOAT16),
      N(FI_FLOAT8_E4M3), N(FI_FLOAT8_E5M2), N(FI_VOID));
TABLE(kAtomicOperations, N(FI_MIN), N(FI_MAX), N(FI_SUM), N(FI_PROD), N(FI_LOR), N(FI_LAND), N(FI_BOR),
      N(FI_BAND), N(FI_LXOR), N(FI_BXOR), N(FI_ATOMIC_READ), N(FI_ATOMIC_WRITE), N(FI_CSWAP), N(FI_CSWAP_NE),
      N(FI_CSWAP_LE), N(FI_CSWAP_LT), N(FI_CSWAP_GE), N(FI_CSWAP_GT), N(FI_MSWAP), N(FI_DIFF), N(FI_NOOP));
TABLE(kCollectives, N(FI_BARRIER), N(FI_BROADCAST), N(FI_ALLTOALL), N(FI_ALLREDUCE), N(FI_ALLGATHER),
      N(FI_REDUCE_SCATTER), N(FI_REDUCE), N(FI_SCATTER), N(FI_GATHER));
TABLE(kDeferredOperations, N(FI_OP_RECV), N(FI_OP_SEND), N(FI_OP_TRECV), N(FI_OP_TSEND), N(FI_OP_READ),
      N(FI_OP_WRITE), N(FI_OP_ATOMIC), N(FI_OP_FETCH_ATOMIC), N(FI_OP_COMPARE_ATOMIC), N(FI_OP_CNTR_SET),
      N(FI_OP_CNTR_ADD));
TABLE(kEvents, N(FI_NOTIFY), N(FI_CONNREQ), N(FI_CONNECTED), N(FI_SHUTDOWN), N(FI_MR_COMPLETE),
      N(FI_AV_COMPLETE), N(FI_JOIN_COMPLETE));
TABLE(kClasses, N(FI_CLASS_UNSPEC), N(FI_CLASS_FABRIC), N(FI_CLASS_DOMAIN), N(FI_CLASS_EP), N(FI_CLASS_SEP),
      N(FI_CLASS_RX_CTX), N(FI_CLASS_SRX_CTX), N(FI_CLASS_TX_CTX), N(FI_CLASS_STX_CTX), N(FI_CLASS_PEP),
      N(FI_CLASS_INTERFACE), N(FI_CLASS_AV), N(FI_CLASS_MR), N(FI_CLASS_EQ), N(FI_CLASS_CQ), N(FI_CLASS_CNTR),
      N(FI_CLASS_WAIT), N(FI_CLASS_POLL), N(FI_CLASS_CONNREQ), N(FI_CLASS_MC), N(FI_CLASS_NIC),
      N(FI_CLASS_AV_SET), N(FI_CLASS_MR_CACHE), N(FI_CLASS_MEM_MONITOR), N(FI_CLASS_PEER_CQ),
      N(FI_CLASS_PEER_SRX), N(FI_CLASS_LOG), N(FI_CLASS_PEER_AV), N(FI_CLASS_PEER_AV_SET),
      N(FI_CLASS_PEER_CNTR), N(FI_CLASS_PROFILE));
TABLE(kMemoryKinds, N(FI_HMEM_SYSTEM), N(FI_HMEM_CUDA), N(FI_HMEM_ROCR), N(FI_HMEM_ZE), N(FI_HMEM_NEURON),
      N(FI_HMEM_SYNAPSEAI));
TABLE(kCqFormats, N(FI_CQ_FORMAT_UNSPEC), N(FI_CQ_FORMAT_CONTEXT), N(FI_CQ_FORMAT_MSG), N(FI_CQ_FORMAT_DATA),
      N(FI_CQ_FORMAT_TAGGED));
TABLE(kWaitObjects, N(FI_WAIT_NONE), N(FI_WAIT_UNSPEC), N(FI_WAIT_SET), N(FI_WAIT_FD), N(FI_WAIT_MUTEX_COND),
      N(FI_WAIT_YIELD), N(FI_WAIT_POLLFD));
TABLE(kWaitConditions, N(FI_CQ_COND_NONE), N(FI_CQ_COND_THRESHOLD));
TABLE(kCounterEvents, N(FI_CNTR_EVENTS_COMP), N(FI_CNTR_EVENTS_BYTES));
TABLE(kBusTypes, N(FI_BUS_UNKNOWN), N(FI_BUS_PCI));
TABLE(kLinkStates, N(FI_LINK_UNKNOWN), N(FI_LINK_DOWN), N(FI_LINK_UP));
TABLE(kLogLevels, N(FI_LOG_WARN), N(FI_LOG_TRACE), N(FI_LOG_INFO), N(FI_LOG_DEBUG));
TABLE(kLogSubsystems, N(FI_LOG_CORE), N(FI_LOG_FABRIC), N(FI_LOG_DOMAIN), N(FI_LOG_EP_CTRL),
      N(FI_LOG_EP_DATA), N(FI_LOG_AV), N(FI_LOG_CQ), N(FI_LOG_EQ), N(FI_LOG_MR), N(FI_LOG_CNTR));

}  // namespace weft
