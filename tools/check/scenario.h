// How a scenario is declared, and the cases that it expands to.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::check {

// Which of fi_msg(3) and fi_tagged(3) a case exercises, when its scenario is written for both.
enum class Messages : uint8_t { kUnspecified, kPlain, kTagged };

struct Traits {
  std::array<int, 5> sides{2};  // one case for each number of processes
  bool connected = false;       // one more case, "connected/...", over FI_EP_MSG
};

struct Case {
  std::string name;
  void (*body)() = nullptr;
  int sides = 2;
  Messages messages = Messages::kUnspecified;
  bool connected = false;
};

// Constructing one adds it to the suite.
class Scenario {
 public:
  // A null topic stands for both "msg" and "tagged".
  Scenario(const char* topic, const char* name, void (*body)(), Traits traits) noexcept;

  // Every case of every scenario, in order of name.
  static std::vector<Case> all_cases();

 private:
  void expand(std::vector<Case>& cases, const std::string& topic, Messages messages) const;

  const char* topic_;
  const char* name_;
  void (*body_)();
  Traits traits_;
  const Scenario* next_;
};

}  // namespace weft::check

#define WEFT_DECLARE_SCENARIO(function, topic, name, ...)                                \
  void function();                                                                       \
  const ::weft::check::Scenario function##_entry(topic, #name, function, {__VA_ARGS__}); \
  void function()

// SCENARIO(topic, name, traits...) { body }: every side runs the body, each in a process of its own.
#define SCENARIO(topic, name, ...) WEFT_DECLARE_SCENARIO(topic##_##name, #topic, name, __VA_ARGS__)

// Runs as both msg/NAME and tagged/NAME; Node::send and Node::recv use the matching calls.
#define MESSAGE_SCENARIO(name, ...) WEFT_DECLARE_SCENARIO(message_##name, nullptr, name, __VA_ARGS__)
