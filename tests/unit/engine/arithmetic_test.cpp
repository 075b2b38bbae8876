#include "engine/atomic/arithmetic.h"

#include <gtest/gtest.h>
#include <rdma/fi_atomic.h>
#include <sys/mman.h>

#include <atomic>
#include <cmath>
#include <complex>
#include <thread>
#include <vector>

#include "base/bytes.h"
#include "engine/atomic/small_float.h"

namespace weft::arithmetic {
namespace {

template <class T>
std::byte* raw(T* values) {
  return reinterpret_cast<std::byte*>(values);
}

template <class T>
T applied(fi_op op, fi_datatype datatype, T value, T operand, T compare = {}) {
  apply(op, datatype, raw(&value), raw(&operand), raw(&compare), nullptr, 1);
  return value;
}

// Small whole numbers, which every datatype holds exactly.
template <class T>
void write_as(std::byte* to, int number) {
  const auto value = static_cast<T>(static_cast<float>(number));
  std::memcpy(to, &value, sizeof value);
}

struct Type {
  template <class T>
  static Type of(fi_datatype datatype) {
    return {datatype, sizeof(T), write_as<T>,
            [](const std::byte* at, int number) { return load<T>(at) == T(static_cast<float>(number)); }};
  }

  fi_datatype datatype;
  size_t size;
  void (*write)(std::byte*, int);
  bool (*holds)(const std::byte*, int);
};

std::vector<Type> all_types() {
  return {Type::of<int8_t>(FI_INT8),
          Type::of<uint8_t>(FI_UINT8),
          Type::of<int16_t>(FI_INT16),
          Type::of<uint16_t>(FI_UINT16),
          Type::of<int32_t>(FI_INT32),
          Type::of<uint32_t>(FI_UINT32),
          Type::of<int64_t>(FI_INT64),
          Type::of<uint64_t>(FI_UINT64),
          Type::of<__int128_t>(FI_INT128),
          Type::of<__uint128_t>(FI_UINT128),
          Type::of<float>(FI_FLOAT),
          Type::of<double>(FI_DOUBLE),
          Type::of<long double>(FI_LONG_DOUBLE),
          Type::of<std::complex<float>>(FI_FLOAT_COMPLEX),
          Type::of<std::complex<double>>(FI_DOUBLE_COMPLEX),
          Type::of<std::complex<long double>>(FI_LONG_DOUBLE_COMPLEX),
          Type::of<Float16>(FI_FLOAT16),
          Type::of<BrainFloat16>(FI_BFLOAT16),
          Type::of<Float8E4M3>(FI_FLOAT8_E4M3),
          Type::of<Float8E5M2>(FI_FLOAT8_E5M2)};
}

int expected(uint32_t op, int value, int operand, int compare) {
  switch (op) {
    case FI_MIN: return std::min(value, operand);
    case FI_MAX: return std::max(value, operand);
    case FI_SUM: return value + operand;
    case FI_PROD: return value * operand;
    case FI_LOR: return value != 0 || operand != 0 ? 1 : 0;
    case FI_LAND: return value != 0 && operand != 0 ? 1 : 0;
    case FI_LXOR: return (value == 0) != (operand == 0) ? 1 : 0;
    case FI_BOR: return value | operand;
    case FI_BAND: return value & operand;
    case FI_BXOR: return value ^ operand;
    case FI_ATOMIC_READ: return value;
    case FI_ATOMIC_WRITE: return operand;
    case FI_CSWAP: return compare == value ? operand : value;
    case FI_CSWAP_NE: return compare != value ? operand : value;
    case FI_CSWAP_LE: return compare <= value ? operand : value;
    case FI_CSWAP_LT: return compare < value ? operand : value;
    case FI_CSWAP_GE: return compare >= value ? operand : value;
    case FI_CSWAP_GT: return compare > value ? operand : value;
    case FI_MSWAP: return (operand & compare) | (value & ~compare);
    default: return value - operand;
  }
}

void check_array(const Type& type, uint32_t op, size_t offset) {
  constexpr int kCount = 301;
  const auto operand_at = [](int i) { return i % 3; };
  const auto value_at = [&](int i) { return i / 3 % 4 + (op == FI_DIFF ? operand_at(i) : 0); };
  const auto compare_at = [](int i) { return i / 12 % 4; };
  const size_t size = kCount * type.size;
  std::vector<std::byte> memory(offset + size + 1, std::byte{0x5A});
  std::vector<std::byte> operand(size), compare(size), previous(size);
  std::byte* target = &memory[offset];
  for (int i = 0; i < kCount; ++i) {
    type.write(target + i * type.size, value_at(i));
    type.write(&operand[i * type.size], operand_at(i));
    type.write(&compare[i * type.size], compare_at(i));
  }
  std::vector<std::byte> reduced(target, target + size);

  apply(op, type.datatype, target, operand.data(), compare.data(), previous.data(), kCount);
  for (int i = 0; i < kCount; ++i) {
    ASSERT_TRUE(type.holds(&previous[i * type.size], value_at(i))) << i;
    ASSERT_TRUE(type.holds(target + i * type.size, expected(op, value_at(i), operand_at(i), compare_at(i))))
        << i;
  }
  EXPECT_EQ(target[-1], std::byte{0x5A});
  EXPECT_EQ(target[size], std::byte{0x5A});
  if (!reducible(op, type.datatype)) return;
  reduce(op, type.datatype, reduced.data(), operand.data(), kCount);
  EXPECT_EQ(std::memcmp(reduced.data(), target, size), 0);
}

TEST(Arithmetic, EveryOperationOnEveryTypeAtEveryAlignment) {
  int pairs = 0;
  for (const Type& type : all_types()) {
    EXPECT_EQ(element_size(type.datatype), type.size);
    for (uint32_t op = 0; op <= FI_DIFF; ++op) {
      if (!supported(Form::kFetch, op, type.datatype) && !supported(Form::kCompare, op, type.datatype))
        continue;
      ++pairs;
      for (const size_t offset : {1, 2, 4, 8, 16}) {
        SCOPED_TRACE(testing::Message()
                     << "type " << type.datatype << ", op " << op << ", offset " << offset);
        check_array(type, op, offset);
      }
    }
  }
  // Integers have all 20; real numbers lack the 4 bitwise ones, and complex ones the 6 ordered ones too.
  EXPECT_EQ(pairs, 10 * 20 + 7 * 16 + 3 * 10);
}

TEST(Arithmetic, RefusesWhatMeansNothing) {
  EXPECT_FALSE(supported(Form::kPlain, FI_ATOMIC_READ, FI_INT32));
  EXPECT_FALSE(supported(Form::kFetch, FI_CSWAP, FI_INT32));
  EXPECT_FALSE(supported(Form::kCompare, FI_SUM, FI_INT32));
  EXPECT_FALSE(supported(static_cast<Form>(9), FI_SUM, FI_INT32));
  EXPECT_FALSE(supported(Form::kPlain, UINT32_MAX, FI_INT32));
  EXPECT_FALSE(supported(Form::kPlain, FI_SUM, FI_VOID));
  EXPECT_FALSE(reducible(FI_DIFF, FI_INT32));
  EXPECT_FALSE(reducible(FI_MIN, FI_FLOAT_COMPLEX));
  EXPECT_EQ(element_size(UINT32_MAX), 0);
}

TEST(Arithmetic, FollowsCAtTheEdges) {
  EXPECT_EQ(applied<int8_t>(FI_MIN, FI_INT8, 1, -1), -1);
  EXPECT_EQ(applied<uint8_t>(FI_MIN, FI_UINT8, 1, 255), 1);
  EXPECT_EQ(applied<int32_t>(FI_SUM, FI_INT32, INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(applied<uint16_t>(FI_PROD, FI_UINT16, 65535, 65535), 1);
  EXPECT_TRUE(applied<__uint128_t>(FI_SUM, FI_UINT128, UINT64_MAX, 1) == __uint128_t{1} << 64);
  EXPECT_EQ(applied(FI_CSWAP, FI_DOUBLE, -0.0, 7.0, 0.0), 7.0);
  EXPECT_TRUE(std::isnan(applied<float>(FI_CSWAP, FI_FLOAT, NAN, 7, NAN)));
  using Complex = std::complex<double>;
  EXPECT_EQ(applied<Complex>(FI_PROD, FI_DOUBLE_COMPLEX, {1, 2}, {3, 4}), Complex(-5, 10));
  EXPECT_EQ(applied<Complex>(FI_LOR, FI_DOUBLE_COMPLEX, {0, 2}, {0, 0}), Complex(1, 0));
}

TEST(Arithmetic, ReadsAndFailedComparesWorkOnReadOnlyMemory) {
  auto* zeros = raw(static_cast<char*>(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
  for (const Type& type : all_types()) {
    for (const size_t offset : {0, 1}) {
      std::vector<std::byte> one(type.size);
      type.write(one.data(), 1);
      std::vector<std::byte> read = one, compared = one;
      apply(FI_ATOMIC_READ, type.datatype, zeros + offset, nullptr, nullptr, read.data(), 1);
      apply(FI_CSWAP, type.datatype, zeros + offset, one.data(), one.data(), compared.data(), 1);
      EXPECT_TRUE(type.holds(read.data(), 0) && type.holds(compared.data(), 0)) << type.datatype;
    }
  }
  munmap(zeros, 4096);
}

constexpr int kRounds = 20000;

TEST(Arithmetic, LosesNothingAgainstTheProgramsOwnAtomics) {
  std::vector<uint32_t> counts(9), ones(9, 1);
  std::thread program([&] {
    for (int round = 0; round < kRounds; ++round) {
      for (uint32_t& count : counts) ++std::atomic_ref(count);
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    apply(FI_SUM, FI_UINT32, raw(counts.data()), raw(ones.data()), nullptr, nullptr, counts.size());
  }
  program.join();
  EXPECT_EQ(counts, std::vector<uint32_t>(9, 2 * kRounds));
}

TEST(Arithmetic, ArraysThatOverlapLoseNoWideOrUnalignedElement) {
  constexpr size_t kCount = 40, kSkipped = 7, kSize = sizeof(__uint128_t);
  std::vector<std::byte> memory(1 + kCount * kSize);
  std::vector<__uint128_t> ones(kCount, 1);
  const auto add_from = [&](size_t first) {
    for (int round = 0; round < kRounds; ++round) {
      apply(FI_SUM, FI_UINT128, &memory[1 + first * kSize], raw(ones.data()), nullptr, nullptr,
            kCount - first);
    }
  };
  std::thread other(add_from, kSkipped);
  add_from(0);
  other.join();
  for (size_t i = 0; i < kCount; ++i) {
    EXPECT_EQ(load<uint64_t>(&memory[1 + i * kSize]), i < kSkipped ? kRounds : 2 * kRounds) << i;
  }
}

// Walks all the finite codes: they must rise, survive a round trip and split the gaps between them evenly.
template <class Small, class Bits>
void check_format(float smallest, float largest) {
  const auto value_of = [](uint32_t code) { return float{std::bit_cast<Small>(static_cast<Bits>(code))}; };
  const auto code_of = [](float value) { return uint32_t{std::bit_cast<Bits>(Small(value))}; };
  EXPECT_EQ(value_of(1), smallest);
  uint32_t code = 0;
  for (; std::isfinite(value_of(code + 1)); ++code) {
    const float low = value_of(code), high = value_of(code + 1), middle = low + (high - low) / 2;
    ASSERT_LT(low, high);
    ASSERT_EQ(code_of(high), code + 1);
    ASSERT_EQ(float{Small(-high)}, -high);
    ASSERT_EQ(code_of(middle), code + code % 2);
    ASSERT_EQ(code_of(std::nextafter(middle, low)), code);
    ASSERT_EQ(code_of(std::nextafter(middle, high)), code + 1);
  }
  EXPECT_EQ(value_of(code), largest);
  EXPECT_EQ(code_of(2 * largest), code + 1);
  EXPECT_TRUE(std::isnan(float{Small(NAN)}));
}

TEST(SmallFloat, RoundsToNearestEven) {
  check_format<Float16, uint16_t>(0x1p-24F, 65504);
  check_format<BrainFloat16, uint16_t>(0x1p-133F, 0x1.fep127F);
  check_format<Float8E4M3, uint8_t>(0x1p-9F, 448);
  check_format<Float8E5M2, uint8_t>(0x1p-16F, 57344);
}

}  // namespace
}  // namespace weft::arithmetic
