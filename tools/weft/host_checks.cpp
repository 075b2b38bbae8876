#include "weft/host_checks.h"

#include "base/net/interfaces.h"
#include "client/process/processors.h"

namespace weft::tools {

void check_interfaces(Diagnosis& diagnosis) {
  bool reaches_out = false;
  for (const Interface& interface : list_interfaces()) {
    reaches_out |= !interface.address.is_loopback() && !interface.address.is_link_local();
    const std::string speed =
        interface.speed == 0 ? "" : fmt::format(", {:g} Gb/s", static_cast<double>(interface.speed) / 1e9);
    diagnosis.fine("interface " + interface.name,
                   fmt::format("{}, MTU {}{}", interface.address.host(), interface.mtu, speed));
  }
  if (!reaches_out) {
    diagnosis.note("interfaces", "none reaches another host",
                   "for jobs on several hosts, bring one up and give it an address");
  }
}

void check_processors(Diagnosis& diagnosis) {
  if (const size_t count = allowed_processors().size(); count > 1) {
    diagnosis.fine("processors", fmt::format("{} allowed", count));
  } else {
    diagnosis.note("processors", "one allowed, so ranks take turns",
                   "widen the CPU set of the shell, job or container");
  }
}

}  // namespace weft::tools
