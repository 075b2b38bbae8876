// The bytes of docs/wire.md. A change here is a change of the wire format.
#include "engine/wire/codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "transport/preamble.h"

namespace weft::wire {
namespace {

// Words of 8 bytes, as they lie on the wire.
std::string hex(Bytes bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i)
    text += fmt::format("{}{:02x}", i != 0 && i % 8 == 0 ? " " : "", static_cast<int>(bytes[i]));
  return text;
}

template <class Header>
std::string golden(const Header& header) {
  return hex(encode(header));
}

template <class Call>
std::string complaint_of(Call call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure.code() == FI_EPROTO ? failure.what() : "another code";
  }
  return "none";
}

constexpr Window kWindow{0xa1a2, 0xb1b2};
constexpr std::array<Segment, 2> kSegments{{{0x1112, 0x21, 0x31}, {0x4142, 0x51, 0x61}}};
const std::string kFirstSegment = "1211000000000000 2100000000000000 3100000000000000";
const std::string kBothSegments = kFirstSegment + " 4241000000000000 5100000000000000 6100000000000000";
const Address kName = Address::parse("fi_sockaddr_in://10.1.2.3:258").value();

TEST(GoldenBytes, Preamble) { EXPECT_EQ(hex(bytes_of(Preamble{})), "5745465402000000"); }

TEST(GoldenBytes, Hello) {
  EXPECT_EQ(golden(hello(kName.with_secret({0xa0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0xaf}),
                         0x0807060504030201, true, 3, 5, 0x1234)),
            "0140050334120000 0200020001000000 0102030405060708 "
            "0101020a01020300 0000000000000000 00000000000000a0 0102030405060708 090a0b0c0d0eaf00");
}

TEST(GoldenBytes, DeviceMemory) {
  EXPECT_EQ(golden(copied(5, 0x0102)), "0780000005000000 0201000000000000 0000000000000000 0000000000000000");
  EXPECT_EQ(golden(withdrawal(5, Refusal::kCopyFailed)), "0880000705000000 0000000000000000");
  EXPECT_EQ(golden(unmap()), "1700000000000000");
}

TEST(GoldenBytes, Particulars) {
  Particulars room;
  EXPECT_EQ(hex(encode_particulars({}, std::nullopt, room)), "");
  const std::string zeros = " 0000000000000000";
  const std::string alias = "0101020a01020300" + zeros + zeros + zeros + zeros;
  EXPECT_EQ(hex(encode_particulars(kName, std::nullopt, room)), alias);
  EXPECT_THAT(hex(encode_particulars(kName, introduction(0x0102, 0x0304, "n7"), room)),
              testing::StartsWith(alias + " 0201000004030000 6e37000000000000"));
  EXPECT_EQ(golden(loss_known()), "1600000000000000");
}

TEST(Particulars, MayHaveAnIntroductionAndNoAlias) {
  Particulars room;
  const Bytes payload = encode_particulars({}, introduction(2, 8334, "n7"), room);
  EXPECT_EQ(payload.size(), 112U);
  EXPECT_EQ(decode_alias(payload), std::nullopt);
  EXPECT_EQ(decode_introduction(payload).value().host(), "n7");
  EXPECT_FALSE(decode_introduction(payload.first(sizeof(Address))));
}

TEST(Particulars, BringNothingThatATerminalWouldObey) {
  Particulars sent{};
  sent.introduction.host_name.fill('\x1b');
  EXPECT_EQ(decode_introduction(encode(sent)).value().host(), std::string(64, '?'));
}

TEST(GoldenBytes, CreditRequest) {
  EXPECT_EQ(golden(credit_request(0x0102, 0x0304)), "1300000000000000 0201000004030000");
}

TEST(GoldenBytes, FramesOfOneWord) {
  EXPECT_EQ(golden(reject()), "0200000000000000");
  EXPECT_EQ(golden(goodbye()), "0300000000000000");
  EXPECT_EQ(golden(throttle(Throttle::kData)), "0400000100000000");
  EXPECT_EQ(golden(throttle(Throttle::kMessages)), "0400000200000000");
  EXPECT_EQ(golden(credit(0x0102)), "1400000002010000");
  EXPECT_EQ(golden(credit(0, true)), "1400000100000000");
  EXPECT_EQ(golden(throttle(Throttle::kOff)), "0400000000000000");
  EXPECT_EQ(golden(closing()), "1200000000000000");
  EXPECT_EQ(golden(invite(true)), "1500000100000000");
  EXPECT_EQ(golden(hold(true)), "1000000100000000");
  EXPECT_EQ(golden(part(PartStep::kDone)), "1100000300000000");
  EXPECT_EQ(golden(ack(0x0102)), "0c00000002010000");
}

TEST(GoldenBytes, Eager) {
  EXPECT_EQ(golden(eager(Space::kTagged, kHasData, 0x0a0b, 0xffffffff)), "05010001ffffffff 0b0a000000000000");
  EXPECT_EQ(golden(eager(Space::kPlain, kHasData | kWantsAnswer, 0, 0x100000002)),
            "0503000002000000 0000000000000000 0200000001000000");
}

TEST(GoldenBytes, Rendezvous) {
  EXPECT_EQ(golden(rts(Space::kCollective, kAwaitsCts, 7, 0x0a0b, 0x0c, 0x100000)),
            "0608000207000000 0b0a000000000000 0c00000000000000 0000100000000000");
  EXPECT_EQ(golden(with_source(rts(Space::kPlain, kAwaitsCts, 7, 0, 0, 9), kWindow)),
            "0618000007000000 0000000000000000 0000000000000000 0900000000000000 a2a1000000000000 "
            "b2b1000000000000");
  EXPECT_EQ(golden(cts(7, 0x100000)), "0700000007000000 0000100000000000 0000000000000000 0000000000000000");
  EXPECT_EQ(golden(cts(7, 9, kWindow)),
            "0710000007000000 0900000000000000 a2a1000000000000 b2b1000000000000");
  EXPECT_EQ(golden(chunk(Kind::kData, kLast | kWantsAnswer, 7, 0x0300)), "0822000007000000 0003000000000000");
  EXPECT_EQ(golden(chunk(Kind::kData, kWithdrawn, 7)), "0880000007000000 0000000000000000");
}

TEST(GoldenBytes, Write) {
  EXPECT_EQ(golden(write(kUnsolicited, 7, 0x0c, kSegments)),
            "0904000207000000 0c00000000000000 " + kBothSegments);
  EXPECT_EQ(golden(write(kHasData | kNoHurry, 0x0c, kSegments[0])),
            "0981000100000000 0c00000000000000 " + kFirstSegment);
  EXPECT_EQ(golden(repeat(0x0c, 0x1112)), "0e0000000c000000 1211000000000000");
}

TEST(GoldenBytes, Read) {
  EXPECT_EQ(golden(read(kWindow, kSegments)),
            "0a10000200000000 a2a1000000000000 b2b1000000000000 " + kBothSegments);
  EXPECT_EQ(golden(result()), "0d20000000000000 0000000000000000");
  EXPECT_EQ(golden(result(Refusal::kNoSuchContext)), "0d20000500000000 0000000000000000");
}

TEST(GoldenBytes, Atomic) {
  const AtomicOp what = atomic_op(2, 12, 7);
  EXPECT_EQ(golden(atomic(kNoFlags, 0, what, kSegments)),
            "0b00000200000000 0000000000000000 02000c0007000000 " + kBothSegments);
  EXPECT_EQ(golden(atomic(kHasData, 1, what, kSegments[0])),
            "0b01000100000000 0100000000000000 02000c0007000000 " + kFirstSegment);
}

TEST(Codec, ReadsBothFormsOfAnEagerHeader) {
  for (const uint64_t data : {uint64_t{5}, uint64_t{5} << 32}) {
    const Eager decoded = decode_eager(encode(eager(Space::kTagged, kHasData, 9, data)));
    EXPECT_EQ(std::pair(decoded.tag, decoded.data), std::pair(uint64_t{9}, data));
  }
}

TEST(Codec, RefusesSegmentsThatDisagreeWithTheirCount) {
  const auto header = write(kNoFlags, 0, 0, kSegments);
  EXPECT_EQ(decode_rma<Write>(encode(header)).segments[1].key, 0x61U);
  EXPECT_THAT(complaint_of([&] { decode_rma<Write>(encode(header).first(40)); }),
              testing::HasSubstr("40 bytes"));
}

TEST(Negotiation, MeetsALaterReleaseInWhatBothKnow) {
  struct {
    Hello known = hello(kName, 1);
    uint64_t new_field = 1;
  } later;
  later.known.newest_version = kWireVersion + 3;
  later.known.features = ~Features{0};
  EXPECT_EQ(common_features(decode_hello(bytes_of(later), {})), kAllFeatures);
  later.known.features = ~kRepeats;
  EXPECT_EQ(common_features(decode_hello(bytes_of(later), {})) & kRepeats, 0U);
}

TEST(Negotiation, NamesBothVersionsWhereThereIsNoneInCommon) {
  Hello later = hello(kName, 1);
  later.oldest_version = 3;
  later.newest_version = 4;
  EXPECT_EQ(complaint_of([&] { decode_hello(encode(later), {}); }),
            "the peer speaks wire versions 3 to 4 and this library speaks 2");
  EXPECT_EQ(complaint_of([] { check_preamble(bytes_of(Preamble{.version = 1})); }),
            "the peer speaks wire version 1 and this library speaks 2");
}

}  // namespace
}  // namespace weft::wire
