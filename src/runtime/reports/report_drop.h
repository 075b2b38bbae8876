#pragma once

#include <list>
#include <string>
#include <vector>

#include "runtime/reports/contact.h"
#include "runtime/reports/tool_poller.h"
#include "transport/port.h"

namespace weft {

// Where `weft run` takes the reports that each process's Courier brings. It listens on all interfaces, and
// admits only those who prove the key in setting().
class ReportDrop final : private Acceptor {
 public:
  ReportDrop();
  ~ReportDrop();

  // The value for FI_WEFT_REPORT_TO.
  [[nodiscard]] std::string setting() const { return address_.to_string(); }
  // It turns readable when take() has work.
  int descriptor() { return poller_.descriptor(); }
  // The reports that have come since the last call. It never waits.
  std::vector<std::string> take();

 private:
  class Delivery;

  void on_link(std::unique_ptr<Link> link) override;

  ToolPoller poller_;
  ReportAddress address_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::list<Delivery> deliveries_;
  std::vector<std::string> reports_;
};

}  // namespace weft
