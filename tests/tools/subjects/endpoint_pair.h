// Two endpoints in one process, each knowing the other.
#pragma once

#include <thread>

#include "client/messages.h"
#include "client/offer.h"

namespace weft::tools {

struct EndpointPair {
  static constexpr Extent kWord{.size = 8};
  static constexpr size_t kOperations = 8;

  EndpointPair(const std::string& provider, size_t bytes)
      : first(offer(provider), {bytes, kOperations}, lines.first),
        second(offer(provider), {bytes, kOperations}, lines.second) {}

  static Info offer(const std::string& provider) {
    return require_offer({.provider = provider, .caps = FI_TAGGED | FI_RMA}, Address::loopback(AF_INET));
  }

  void trade_windows() {
    const std::jthread server([this] { second.connect(Side::kServer); });
    first.connect(Side::kClient);
  }

  // Moves a word from the first to the second, with progress on both.
  void pass(uint64_t tag) {
    receiver.expect(kWord, tag);
    sender.send(kWord, tag);
    while (!second.drained()) {
      first.poll();
      second.poll();
    }
    second.drain();
  }

  std::pair<Line, Line> lines = Line::pair();
  Endpoint first;
  Endpoint second;
  TaggedMessages sender{first, first.insert(second.name())};
  TaggedMessages receiver{second, second.insert(first.name())};
};

}  // namespace weft::tools
