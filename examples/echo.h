// What echo_client sends to echo_server. The tag numbers the request, and the reply repeats it.
#pragma once

#include <rdma/fabric.h>

enum { TEXT_SIZE = 256 };

struct request {
  char reply_to[FI_NAME_MAX];
  char text[TEXT_SIZE];
};
