// The `err_data` of error entries, which is a sentence unless the API says otherwise.
#pragma once

#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "base/bytes.h"
#include "base/text.h"
#include "engine/wire/limits.h"

namespace weft {

// Keeps the data of the last error read, for programs that supply no buffer.
class ErrorData {
 public:
  // Fills `entry.err_data` and, where the program's struct has it, `entry.err_data_size`.
  template <class Entry>
  void hand_over(Bytes data, bool is_sentence, uint32_t api_version, Entry& entry) {
    const bool has_size = api_version >= FI_VERSION(1, 5);
    const bool own_buffer = has_size && entry.err_data_size != 0 && entry.err_data != nullptr;
    const size_t size = std::min(data.size(), own_buffer ? entry.err_data_size : kept_.size());
    if (!own_buffer) entry.err_data = size == 0 ? nullptr : kept_.data();
    auto* const out = static_cast<std::byte*>(entry.err_data);
    copy_bytes(out, data.first(size));
    if (is_sentence && size != 0) out[size - 1] = std::byte{0};
    if (has_size) entry.err_data_size = size;
  }

 private:
  alignas(std::max_align_t) std::array<std::byte, limits::kErrorDataSize> kept_;
};

inline Bytes sentence_bytes(const char* sentence) { return bytes_at(sentence, std::strlen(sentence) + 1); }

// An entry's `prov_errno` is its code if `err_data` is a sentence, and the negated code if it is not.
inline const char* describe_error(int provider_code, const void* data, char* buffer, size_t room) {
  const char* sentence = provider_code > 0 && data != nullptr ? static_cast<const char*>(data)
                                                              : fi_strerror(std::abs(provider_code));
  if (buffer == nullptr || room == 0) return sentence;
  const size_t size = bounded_text(sentence, room - 1).size();
  std::memmove(buffer, sentence, size);
  buffer[size] = '\0';
  return buffer;
}

}  // namespace weft
