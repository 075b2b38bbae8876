#include "base/log/outline.h"

#include <gtest/gtest.h>

#include <limits>

namespace weft {
namespace {

std::string sample(Outline::Format format) {
  Outline outline(format);
  outline.fields({{"pid", 7}, {"busy", false}});
  outline.begin_list("endpoints");
  outline.begin_item({{"name", "a"}, {"age", 1.5}});
  outline.begin_list("peers");
  outline.end();
  outline.begin_list("receives");
  outline.row({{"tag", 1}});
  outline.row({{"tag", 2}});
  return std::move(outline).finish();
}

TEST(Outline, IndentsText) {
  EXPECT_EQ(sample(Outline::Format::kText), R"(pid: 7
busy: false
endpoints:
  - name=a age=1.5
    peers: none
    receives:
      - tag=1
      - tag=2
)");
}

TEST(Outline, KeepsControlCharactersOutOfText) {
  Outline outline(Outline::Format::kText);
  outline.fields({{"text", "a\n\x1b\xff"}});
  EXPECT_EQ(std::move(outline).finish(), "text: a\\n\\u001b\\u00ff\n");
}

TEST(Outline, ClosesEveryJsonLevel) {
  std::string json = sample(Outline::Format::kJson);
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_EQ(json, R"({"pid":7,"busy":false,"endpoints":[{"name":"a","age":1.5,"peers":[],)"
                  R"("receives":[{"tag":1},{"tag":2}]}]})");
}

TEST(Outline, KeepsJsonValidWhateverTheValues) {
  Outline outline(Outline::Format::kJson);
  outline.fields({{"text", "\"\\\n\x1b\xff"}, {"number", std::numeric_limits<double>::infinity()}});
  EXPECT_EQ(std::move(outline).finish(), R"({
  "text": "\"\\\n\u001B\u00FF",
  "number": null
}
)");
}

}  // namespace
}  // namespace weft
