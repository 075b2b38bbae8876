#include "engine/memory/buffer.h"

#include <gtest/gtest.h>

#include <string>

#include "unit/inverted_memory.h"

namespace weft {
namespace {

Bytes bytes_of_text(std::string_view text) { return bytes_at(text.data(), text.size()); }

std::string text_in(const auto& buffer, size_t offset, size_t size) {
  std::string text(size, '?');
  buffer.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

TEST(MemoryDescriptor, SurvivesTheWayThroughTheProgram) {
  const MemoryDescriptor other = InvertedMemory::descriptor();
  EXPECT_FALSE(other.is_host());
  EXPECT_EQ(other, InvertedMemory::descriptor());
  EXPECT_FALSE(MemoryDescriptor::surely_host(other.to_api()));
  EXPECT_EQ(MemoryDescriptor::from_api(other.to_api()), other);
  EXPECT_NE(MemoryDescriptor().to_api(), nullptr);
  EXPECT_TRUE(MemoryDescriptor::surely_host(MemoryDescriptor().to_api()));
}

TEST(MemoryDescriptor, GarbageIsHostMemory) {
  const auto enrolled = reinterpret_cast<uintptr_t>(InvertedMemory::descriptor().to_api());
  for (const uintptr_t garbage :
       {uintptr_t{0}, uintptr_t{1}, ~uintptr_t{0}, uintptr_t{1} << 63, enrolled + 1, enrolled + 256}) {
    EXPECT_TRUE(MemoryDescriptor::from_api(reinterpret_cast<void*>(garbage)).is_host()) << garbage;
  }
  EXPECT_TRUE(MemoryDescriptor::from_api(nullptr, 3).is_host());
}

TEST(Buffer, DescriptorsTakeNoRoom) {
  EXPECT_EQ(sizeof(Buffer), 2 * sizeof(size_t) + limits::kPieces * sizeof(iovec));
}

TEST(Buffer, IsPlainOnlyAsOnePieceOfHostMemory) {
  char byte = 0;
  EXPECT_TRUE(Buffer().is_plain());
  EXPECT_FALSE(Buffer(&byte, 1, InvertedMemory::descriptor()).is_plain());
  Buffer buffer(&byte, 1);
  EXPECT_TRUE(buffer.is_plain());
  buffer.append(&byte, 1);
  EXPECT_FALSE(buffer.is_plain());
}

TEST(Buffer, AShortWriteGoesThroughItsKind) {
  std::string memory = "..";
  Buffer(memory.data(), memory.size(), InvertedMemory::descriptor()).write(0, bytes_of_text("ab"));
  EXPECT_EQ(memory, InvertedMemory::stored("ab"));
}

TEST(Buffer, EachPieceIsCopiedByItsOwnKind) {
  std::string memory = "......";
  Buffer mixed(memory.data(), 2);
  mixed.append(&memory[2], 2, InvertedMemory::descriptor());
  mixed.append(&memory[4], 2);
  const Buffer copy = mixed;
  copy.write(1, bytes_of_text("bcdefg"));
  EXPECT_EQ(memory, ".b" + InvertedMemory::stored("cd") + "ef");
  EXPECT_EQ(text_in(copy, 3, 4), "def?");

  EXPECT_EQ(copy.host_run(1, 9).size(), 1U);
  EXPECT_TRUE(copy.host_run(2, 9).empty());
  EXPECT_EQ(static_cast<void*>(copy.host_run(4, 9).data()), &memory[4]);

  TargetMemory slice;
  slice.append(copy, 3, 2);
  EXPECT_EQ(text_in(slice, 0, 2), "de");
}

}  // namespace
}  // namespace weft
