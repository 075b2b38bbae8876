#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace weft {

template <class T>
class Pool;

template <class T>
struct ReturnToPool {
  [[gnu::always_inline]] void operator()(T* entry) const { Pool<T>::give_back(entry); }
};

template <class T>
using Pooled = std::unique_ptr<T, ReturnToPool<T>>;

// Recycles objects of one type without locks or calls. It grows on demand, and every entry must have
// come back before it is destroyed.
template <class T>
class Pool {
  // The link comes first, next to the fields that `T` uses most.
  struct Slot {
    union {
      Pool* owner;  // while taken
      Slot* next;   // while free
    };
    alignas(T) std::array<std::byte, sizeof(T)> storage;
  };

 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { assert(taken_ == 0 && "a pool entry was never returned"); }

  template <class... Args>
  [[gnu::always_inline]] Pooled<T> make(Args&&... args) {
    static_assert(std::is_nothrow_constructible_v<T, Args...>);
    if (free_ == nullptr) [[unlikely]]
      grow();
    Slot* slot = std::exchange(free_, free_->next);
    slot->owner = this;
    ++taken_;
    return Pooled<T>(new (slot->storage.data()) T(std::forward<Args>(args)...));
  }

  // Whether make() will not have to allocate.
  [[nodiscard]] bool has_spare() const { return free_ != nullptr; }
  [[nodiscard]] size_t taken() const { return taken_; }

 private:
  friend ReturnToPool<T>;

  using Chunk = std::unique_ptr<Slot[]>;  // NOLINT(*-avoid-c-arrays)

  [[gnu::always_inline]] static void give_back(T* entry) {
    entry->~T();
    auto* slot = reinterpret_cast<Slot*>(reinterpret_cast<std::byte*>(entry) - offsetof(Slot, storage));
    Pool& pool = *slot->owner;
    slot->next = std::exchange(pool.free_, slot);
    --pool.taken_;
  }

  [[gnu::noinline]] void grow() {
    const size_t count = std::clamp<size_t>(taken_, 4, 1024);
    Chunk chunk(new Slot[count]);
    Slot* slots = chunks_.emplace_back(std::move(chunk)).get();
    for (size_t i = count; i-- > 0;) slots[i].next = std::exchange(free_, &slots[i]);
  }

  Slot* free_ = nullptr;
  size_t taken_ = 0;
  std::vector<Chunk> chunks_;
};

}  // namespace weft
