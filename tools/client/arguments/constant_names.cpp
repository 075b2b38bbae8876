#include "client/arguments/constant_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace weft::tools {
namespace {

// The constants of one kind. The library is asked for their names, so no second list can go stale.
class Vocabulary {
 public:
  Vocabulary(const char* kind, fi_type type) : kind_(kind), type_(type) {}

  Vocabulary& learn_flags() {
    for (uint64_t flag = 1; flag != 0; flag <<= 1) learn(flag);
    return *this;
  }

  Vocabulary& learn_numbers() {
    constexpr uint32_t kBeyondAny = 64;
    for (uint32_t number = 0; number < kBeyondAny; ++number) learn(number);
    return *this;
  }

  Vocabulary& add(std::string name, uint64_t value) {
    words_.emplace_back(std::move(name), value);
    return *this;
  }

  [[nodiscard]] uint64_t one(std::string_view typed) const {
    const std::string upper = upper_case(typed);
    std::string known;
    for (const auto& [name, value] : words_) {
      if (name == upper || name == "FI_" + upper || name == "FI_EP_" + upper) return value;
      known += " " + name;
    }
    throw std::invalid_argument(fmt::format("unknown {} '{}'; choose from{}", kind_, typed, known));
  }

  [[nodiscard]] uint64_t several(std::string_view typed) const {
    uint64_t flags = 0;
    while (!typed.empty()) {
      const size_t end = std::min(typed.find_first_of("|, "), typed.size());
      if (end > 0) flags |= one(typed.substr(0, end));
      typed.remove_prefix(std::min(end + 1, typed.size()));
    }
    return flags;
  }

 private:
  template <class Value>
  void learn(Value value) {
    std::string name = fi_tostr(&value, type_);
    if (name.starts_with("FI_")) add(std::move(name), value);
  }

  const char* kind_;
  fi_type type_;
  std::vector<std::pair<std::string, uint64_t>> words_;
};

}  // namespace

uint64_t parse_capabilities(std::string_view names) {
  return Vocabulary("capability", FI_TYPE_CAPS).learn_flags().add("FI_ATOMICS", FI_ATOMICS).several(names);
}

uint64_t parse_modes(std::string_view names) {
  return Vocabulary("mode", FI_TYPE_MODE).learn_flags().several(names);
}

fi_ep_type parse_endpoint_type(std::string_view name) {
  return static_cast<fi_ep_type>(Vocabulary("endpoint type", FI_TYPE_EP_TYPE).learn_numbers().one(name));
}

uint32_t parse_address_format(std::string_view name) {
  return static_cast<uint32_t>(Vocabulary("address format", FI_TYPE_ADDR_FORMAT).learn_numbers().one(name));
}

}  // namespace weft::tools
