#include "base/config/settings.h"

#include "input.h"

namespace weft::fuzz {

// The input is read as a file, and as an environment in which each line is a variable. One that starts with a
// digit or a small letter picks its name from the table.
void run(Input input) {
  const std::span<const Setting> table = setting_table();
  std::vector<std::string> variables;
  for (std::string_view text = input.text(); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const size_t row =
        line.empty() ? SIZE_MAX : std::string_view("0123456789abcdefghijklmnopqrstuvwxyz").find(line[0]);
    variables.push_back(row < table.size() ? table[row].name + ("=" + std::string(line.substr(1)))
                                           : std::string(line));
  }
  std::vector<const char*> environment(variables.size() + 1);
  std::transform(variables.begin(), variables.end(), environment.begin(),
                 [](const std::string& variable) { return variable.c_str(); });

  Assignments given;
  parse_assignments(input.text(), "file", given);
  add_environment(environment.data(), given);
  const Settings values = read_settings(given).values;
  require(0 <= values.tcp_port_low && values.tcp_port_low <= values.tcp_port_high &&
              values.tcp_port_high <= 65535,
          "the port range is one");
  for (const auto time :
       {values.connect_grace, values.greeting_limit, values.silence_limit, values.exit_linger}) {
    require(time.count() >= 0 && time < std::chrono::duration_cast<std::chrono::milliseconds>(
                                            std::chrono::nanoseconds::max() / 2),
            "a time can be added to the clock");
  }
  values.providers.admits_provider("tcp;ofi_rxm");
  values.providers.admits_layer("tcp");
  for (const Setting& setting : table) {
    const std::string shown = setting.show(values);
    Settings again;
    require(shown.empty() || (setting.assign(again, shown) && setting.show(again) == shown),
            "what a setting shows parses back to it");
  }
}

}  // namespace weft::fuzz
