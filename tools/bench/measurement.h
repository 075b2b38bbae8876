// Figures taken in a process of their own, so that a library that hangs or crashes costs only those.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "client/process/child.h"

namespace weft::tools {

// The library does not offer what was to be measured, which is no failure.
class NotOffered : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Measurement {
 public:
  using Emit = std::function<void(std::optional<double>)>;

  using Body = std::function<void(const Emit&)>;

  // `body` emits figures one by one, and is killed if one takes many times `patience`. Only on Linux.
  Measurement(Seconds patience, const Body& body)
      : child_([&](Line& to_parent) { report(to_parent, body); }) {
    set_patience(patience);
  }
  // The same for a role that reads what `brief` sends it, and then calls report().
  Measurement(Seconds patience, const Role& role, const std::function<void(Line&)>& brief);

  static void report(Line& line, const Body& body);

  // The next figure. Throws what the body threw, or how its process ended.
  std::optional<double> next();

  // Throws unless the process ends well.
  void finish();

 private:
  void set_patience(Seconds patience);

  Child child_;
};

}  // namespace weft::tools
