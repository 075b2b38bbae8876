// fi_msg and fi_tagged. A plain message is a tagged one in a space of its own, with tag 0.
#pragma once

#include <rdma/fi_tagged.h>
#include "api/objects/calls/triggered.h"

namespace weft {

extern fi_ops_msg message_calls;
extern fi_ops_tagged tagged_calls;

inline fi_msg_tagged as_tagged(const fi_msg& message) {
  return {message.msg_iov, message.desc, message.iov_count, message.addr, 0, 0,
          message.context, message.data};
}

Postponed postpone_send(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags);
Postponed postpone_receive(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags);

}  // namespace weft
