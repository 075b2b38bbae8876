#include "transport/stream/frame_parser.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace weft::frame_parser_test {
namespace {

std::string text_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

// Writes the frames that it hears as a stream again.
struct Echo {
  std::byte* place_for(Bytes /*header*/, size_t size) {
    place.resize(size);
    return offers_place ? place.data() : nullptr;
  }
  void on_frame(Bytes header, Bytes payload) {
    stream += text_of(bytes_of(FramePrefix{uint32_t(header.size()), uint32_t(payload.size())}));
    stream += text_of(header) + text_of(payload);
  }

  bool offers_place = false;
  std::vector<std::byte> place;
  std::string stream = text_of(bytes_of(Preamble{}));
};

rc::Gen<size_t> some_size() {
  const auto between = [](size_t low, size_t high) {
    return rc::gen::resize(100, rc::gen::inRange(low, high));
  };
  return rc::gen::weightedOneOf<size_t>({{6, between(0, 40)},
                                         {2, between(kTcpTraits.eager_limit - 2, kTcpTraits.eager_limit + 3)},
                                         {1, between(0, 70'000)}});
}

std::string some_stream() {
  static const std::string noise = [] {
    std::string text(80'000, 0);
    for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i * i * 2654435761U >> 13);
    return text;
  }();
  Echo made;
  for (const size_t size : *rc::gen::container<std::vector<size_t>>(some_size()))
    made.on_frame(bytes_at(&noise[size % 97], 8 + size % 16 * 8), bytes_at(&noise[size % 89], size));
  return made.stream;
}

void feed_in_pieces(const std::string& stream, Echo& echo) {
  FrameParser parser;
  Bytes rest = bytes_at(stream.data(), stream.size());
  for (const size_t cut : *rc::gen::container<std::vector<size_t>>(some_size())) {
    const Bytes piece = rest.first(std::min(cut, rest.size()));
    parser.feed(piece, echo);
    if (cut % 2 == 0) parser.release_memory();
    rest = rest.subspan(piece.size());
  }
  parser.feed(rest, echo);
}

RC_GTEST_PROP(FrameParser, FindsTheSameFramesHoweverTheStreamIsCut, (bool offers_place)) {
  const std::string stream = some_stream();
  Echo echo{offers_place};
  feed_in_pieces(stream, echo);
  RC_ASSERT(bool(echo.stream == stream));
}

RC_GTEST_PROP(FrameParser, DeliversAllThatPrecedesABadPrefix, (bool offers_place)) {
  const std::array<FramePrefix, 4> bad{
      {{0, 0}, {12, 0}, {kMaxHeader + 8, 0}, {8, kTcpTraits.max_payload + 1}}};
  const std::string stream = some_stream();
  Echo echo{offers_place};
  const std::string spoiled = stream + text_of(bytes_of(bad[*rc::gen::inRange<size_t>(0, bad.size())]));
  RC_ASSERT_THROWS_AS(feed_in_pieces(spoiled, echo), Failure);
  RC_ASSERT(bool(echo.stream == stream));
}

TEST(FrameParser, LeavesAloneAPlaceThatWasWithdrawnHalfWay) {
  constexpr size_t kSize = 4 * kTcpTraits.eager_limit;
  const std::string start = text_of(bytes_of(FramePrefix{8, kSize})) + std::string(8 + kSize / 2, 'x');
  const std::string rest(kSize / 2, 'y');
  FrameParser parser(FrameParser::Start::kFrame);
  Echo echo{true};
  parser.feed(bytes_at(start.data(), start.size()), echo);
  echo.offers_place = false;
  parser.feed(bytes_at(rest.data(), rest.size()), echo);
  EXPECT_EQ(std::count(echo.place.begin(), echo.place.end(), std::byte{'y'}), 0);
  EXPECT_EQ(echo.stream.size(), sizeof(Preamble) + start.size() + rest.size());
}

}  // namespace
}  // namespace weft::frame_parser_test
