#include "base/config/settings_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/config/settings.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Assignments parsed(std::string_view text) {
  Assignments assignments;
  parse_assignments(text, "f", assignments);
  return assignments;
}

std::vector<std::string> paths_for(const Installation& installation) {
  std::vector<std::string> paths;
  for (const SettingsFile& file : settings_files(installation)) paths.push_back(file.path);
  return paths;
}

TEST(SettingsFile, AcceptsWhatPeopleType) {
  const std::pair<const char*, const char*> cases[] = {{"FI_A=1", "1"},
                                                       {"\xEF\xBB\xBF"
                                                        "FI_A=1\r\n",
                                                        "1"},
                                                       {"# why\r\r  fi_a = 1 \r", "1"},
                                                       {"Export\tFI_A=\" a # b \" # why", " a # b "},
                                                       {"FI_A='say \"$x\"'", "say \"$x\""},
                                                       {"FI_A=tcp;ofi_rxm\t# why", "tcp;ofi_rxm"},
                                                       {"FI_A=a#b==", "a#b=="},
                                                       {"FI_A= # unset", ""},
                                                       {"FI_A=1\nFI_A=2", "2"}};
  for (const auto& [text, value] : cases) {
    const Assignments assignments = parsed(text);
    EXPECT_THAT(assignments.complaints, IsEmpty()) << text;
    ASSERT_NE(assignments.find("FI_A"), nullptr) << text;
    EXPECT_EQ(assignments.find("FI_A")->value, value);
  }
}

TEST(SettingsFile, ABadLineIsNamedButNotQuoted) {
  const auto [values, complaints] = read_settings(
      parsed("FI_WEFT_AUTH_KEY sesame\r\n\r\nFI_WEFT_AUTH_KEY='sesame\r\nFI_A='a'b\nset FI_A=1\n"
             "FI_WEFT_SHAKE=much\nLOG_LEVEL=warn\nFI_WEFT_CONFIG=x\nFI_EFA_X=1\nFI_WEFT_INSPECT=no\n"));
  EXPECT_THAT(
      complaints,
      ElementsAre("f:1: expected NAME=value, but there is no =; ignoring the line",
                  "f:3: the quote is not closed; ignoring the line", HasSubstr("f:4: there is text after"),
                  HasSubstr("f:5: expected a name"), HasSubstr("f:6: FI_WEFT_SHAKE=much is not a number"),
                  "f:7: LOG_LEVEL is not a setting; did you mean FI_LOG_LEVEL?",
                  "f:8: FI_WEFT_CONFIG works only in the environment"));
  EXPECT_FALSE(values.inspect);
}

TEST(SettingsFile, AFileOfSomethingElseCostsFewLines) {
  std::string prose;
  for (int line = 0; line < 100; ++line) prose += "words\n";
  const std::vector<std::string> complaints = parsed(prose).complaints;
  EXPECT_EQ(complaints.size(), 10U);
  EXPECT_THAT(complaints.back(), HasSubstr("ignoring the rest"));
  EXPECT_THAT(parsed({"\xFF\xFE"
                      "F\0I\0",
                      6})
                  .complaints,
              ElementsAre("f is not plain text; save it as UTF-8"));
}

TEST(SettingsFile, TheEnvironmentWinsAndAnEmptyValueRestoresTheDefault) {
  Assignments given =
      parsed("FI_WEFT_SHAKE=1\nFI_WEFT_EXIT_LINGER=2\nFI_WEFT_CONNECT_GRACE=3\nFI_LOG_INTERVAL=4");
  const char* environment[] = {"FI_WEFT_SHAKE=5", "FI_WEFT_EXIT_LINGER=", "FI_LOG_INTERVAL=x", nullptr};
  add_environment(environment, given);
  const auto [values, complaints] = read_settings(given);
  EXPECT_EQ(values.shake, 5);
  EXPECT_EQ(values.exit_linger, Settings().exit_linger);
  EXPECT_EQ(values.connect_grace, 3s);
  EXPECT_THAT(complaints, ElementsAre(testing::EndsWith("using 4")));
}

TEST(SettingsFile, TheSitesIsUnderThePrefix) {
  for (const char* own : {"/p/bin/weft", "/p/lib/libfabric.so.1", "/p/lib64/plugin/libweft-fi.so",
                          "/p/lib/x86_64-linux-gnu/plugin/libweft-fi.so"}) {
    EXPECT_THAT(paths_for({.own_path = own}), ElementsAre("/p/etc/weft.conf"));
  }
  for (const char* own : {"", "/tmp/libfabric.so.1", "/lib/a/b/c/libfabric.so.1"})
    EXPECT_THAT(paths_for({.own_path = own}), IsEmpty());
}

TEST(SettingsFile, TheUserChoosesTheirsUnlessTheProgramIsPrivileged) {
  constexpr const char* kSite = "/p/etc/weft.conf";
  Installation installation{.own_path = "/p/lib/l", .config_home = "relative", .home = "/h"};
  EXPECT_THAT(paths_for(installation), ElementsAre(kSite, "/h/.config/weft.conf"));
  installation.config_home = "/c";
  EXPECT_THAT(paths_for(installation), ElementsAre(kSite, "/c/weft.conf"));
  installation.chosen_file = "mine";
  EXPECT_THAT(paths_for(installation), ElementsAre(kSite, "mine"));
  installation.chosen_file = "None";
  EXPECT_THAT(paths_for(installation), IsEmpty());
  installation.privileged = true;
  EXPECT_THAT(paths_for(installation), ElementsAre(kSite));
}

TEST(SettingsFile, OnlyASmallRegularFileThatNotAllMayWriteIsRead) {
  std::string directory = testing::TempDir() + "weft-XXXXXX";
  ASSERT_NE(mkdtemp(directory.data()), nullptr);
  const std::string path = directory + "/weft.conf";
  const auto outcome = [&](bool must_exist = false) {
    Assignments found;
    read_assignments({path, must_exist}, found);
    return !found.complaints.empty() ? found.complaints.front()
           : found.list.empty()      ? ""
                                     : found.list[0].origin;
  };
  EXPECT_EQ(outcome(), "");
  EXPECT_THAT(outcome(true), HasSubstr("No such file"));
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(outcome(), HasSubstr("not a regular file"));
  std::filesystem::remove(path);
  std::ofstream(path) << "\nFI_A=1";
  chmod(path.c_str(), 0666);
  EXPECT_THAT(outcome(), HasSubstr("everybody may write"));
  chmod(path.c_str(), 0644);
  EXPECT_EQ(outcome(), path + ":2");
  std::filesystem::resize_file(path, size_t{1} << 30);
  EXPECT_THAT(outcome(), HasSubstr("the limit is 65536"));
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace weft
