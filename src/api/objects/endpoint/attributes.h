// The attributes with which a program opens an endpoint or a context. It may have edited them since
// fi_getinfo, or never have shown them to it.
#pragma once

#include <rdma/fabric.h>

#include "api/provider_table.h"

namespace weft {

// Each throws if the program asks for more than there is.
void check_attributes(const Provider& provider, const fi_info& info);
void check_attributes(const fi_tx_attr& attr);
void check_attributes(const fi_rx_attr& attr);

// Tells the program what a context has taken over from its endpoint, in the fields that it left at 0.
void inherit(fi_tx_attr& context, const fi_tx_attr& endpoint);
void inherit(fi_rx_attr& context, const fi_rx_attr& endpoint);

}  // namespace weft
