// The files in which a site and a user give defaults for the environment's FI_* variables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct Assignment {
  std::string name;
  std::string value;
  // "FILE:LINE", or empty for the environment.
  std::string origin;
};

// What has been read so far. Of two assignments to one name, the later wins.
struct Assignments {
  std::vector<Assignment> list;
  std::vector<std::string> complaints;

  // The one that wins, or null.
  [[nodiscard]] const Assignment* find(std::string_view name) const;
};

// Adds the NAME=value lines of `text`, which came from `path`. Names become capitals. A complaint never
// quotes a line, which may hold a secret.
void parse_assignments(std::string_view text, std::string_view path, Assignments& assignments);

struct SettingsFile {
  std::string path;
  bool must_exist = false;
  // After sudo the home may be another user's, so such a file must belong to this user or to root.
  bool in_home = false;
};

void read_assignments(const SettingsFile& file, Assignments& assignments);

// What chooses the files.
struct Installation {
  // Of the library or of a tool, without links.
  std::string_view own_path;
  // FI_WEFT_CONFIG, XDG_CONFIG_HOME and HOME.
  std::string_view chosen_file;
  std::string_view config_home;
  std::string_view home;
  bool privileged = false;
};

// The site's file, and then the user's.
std::vector<SettingsFile> settings_files(const Installation& installation);
std::vector<SettingsFile> settings_files();

}  // namespace weft
