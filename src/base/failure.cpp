#include "base/failure.h"

#include <cerrno>
#include <cstring>
#include <new>
#include <stdexcept>
#include <system_error>

namespace weft {

void Failure::compose(fmt::string_view sentence, fmt::format_args args) noexcept {
  try {
    *fmt::vformat_to_n(sentence_.data(), sentence_.size() - 1, sentence, args).out = '\0';
  } catch (const std::exception&) {
    sentence_[std::string_view(sentence.data(), sentence.size())
                  .copy(sentence_.data(), sentence_.size() - 1)] = '\0';
  }
}

Failure Failure::from_errno(std::string_view attempt) noexcept {
  const int code = errno;
  return {code, "{}: {}", attempt, std::strerror(code)};
}

Failure Failure::current() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return {ENOMEM, "out of memory"};
  } catch (const std::length_error&) {
    return {ENOMEM, "asked for more memory than can exist"};
  } catch (const std::system_error& error) {
    return {error.code().value(), "{}", error.what()};
  } catch (const std::exception& error) {
    return {EIO, "internal error: {}", error.what()};
  }
}

void fail_errno(std::string_view attempt) { throw Failure::from_errno(attempt); }

}  // namespace weft
