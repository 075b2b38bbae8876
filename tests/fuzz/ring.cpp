#include "transport/shm/ring.h"

#include "input.h"

namespace weft::fuzz {
namespace {

bool lies_in(Bytes part, Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

}  // namespace

// Both ends of a ring at work while the other process scribbles on all that they share.
void run(Input input) {
  using namespace shm;
  static const auto bulk = std::make_unique<BulkArea>();
  static const std::array<std::byte, kShmTraits.max_payload> zeros{};
  const auto cells = std::make_unique<RingCells>();
  uint64_t consumed = 0;
  RingWriter writer(*cells, *bulk, consumed);
  RingReader reader(*cells, *bulk, consumed);
  size_t unread = 0;
  bool honest = true;

  const auto read = [&] {
    return reader.read([&](Bytes header, Bytes payload) {
      require(!header.empty() && header.size() <= kMaxHeader && lies_in(header, cells->bytes) &&
                  (lies_in(payload, cells->bytes) || lies_in(payload, *bulk)),
              "a record lies inside the shared memory");
      require(!honest || unread-- != 0, "only what was written is read");
    });
  };
  try {
    while (!input.empty()) {
      switch (input.byte() % 4) {
        case 0: {
          const Bytes header = Bytes(zeros).first(8 + input.byte() % (kMaxHeader / 8) * 8);
          const uint32_t lap = header.size() % 16 == 0 ? kShortLap : kBulkSize;
          const size_t size = input.number() % (zeros.size() + 1);
          const Bytes payload = size <= kInlinePayload ? input.bytes(size) : Bytes(zeros).first(size);
          for (size_t times = input.byte(); times > 0 && writer.write(header, payload, lap); --times)
            ++unread;
          break;
        }
        case 1:
          for (size_t i = 0; i < kCells && read(); ++i) continue;
          require(!honest || unread == 0, "all that was written is read");
          reader.publish();
          break;
        case 2: {
          const size_t at = input.number() % (cells->bytes.size() / sizeof(Mark)) * sizeof(Mark);
          input.fill(std::span(cells->bytes).subspan(at, sizeof(Mark)));
          honest = false;
          break;
        }
        default: consumed = input.take<uint64_t>(); honest = false;
      }
    }
  } catch (const Failure& failure) {
    require(!honest && failure.code() == FI_EPROTO, "only a corrupt record is refused");
  }
}

}  // namespace weft::fuzz
