#pragma once

#include <array>
#include <string_view>

namespace weft {

// As people write them in FI_LOG_LEVEL and FI_LOG_SUBSYS, indexed by fi_log_level and fi_log_subsys.
inline constexpr std::array<std::string_view, 4> kLogLevelNames{"warn", "trace", "info", "debug"};
inline constexpr std::array<std::string_view, 10> kLogSubsystemNames{
    "core", "fabric", "domain", "ep_ctrl", "ep_data", "av", "cq", "eq", "mr", "cntr"};

}  // namespace weft
