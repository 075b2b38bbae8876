// Figures taken in a process of their own, so that a library that hangs or crashes costs only those.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "client/child.h"

namespace weft::tools {

// The library does not offer what was to be measured, which is no failure.
class NotOffered : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Measurement {
 public:
  using Emit = std::function<void(std::optional<double>)>;

  // `body` emits figures one by one, and is killed if one takes many times `patience`.
  Measurement(Seconds patience, const std::function<void(const Emit&)>& body);

  // The next figure. Throws what the body threw, or how its process ended.
  std::optional<double> next();

  // Throws unless the process ends well.
  void finish();

 private:
  Child child_;
};

}  // namespace weft::tools
