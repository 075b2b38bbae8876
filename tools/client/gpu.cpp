#include "client/gpu.h"

#include "client/process/child.h"

namespace weft::tools {

Gpu::Gpu() {
  initialise_(0);
  driver.device_at(&device_, 0);
  driver.retain_primary_context(&context_, device_);
}

const Gpu& Gpu::first() {
  static const Gpu kFirst;
  return kFirst;
}

std::string Gpu::name() const {
  std::array<char, 256> letters{};
  name_(letters.data(), letters.size() - 1, device_);
  return letters.data();
}

Gpu::Memory Gpu::allocate(size_t size) const {
  const auto current = enter();
  cuda::DevicePointer memory = 0;
  allocate_(&memory, size);
  return Memory(reinterpret_cast<std::byte*>(memory));
}

Gpu::Memory Gpu::allocate_managed(size_t size) const {
  constexpr unsigned kForEveryStream = 1;
  const auto current = enter();
  cuda::DevicePointer memory = 0;
  allocate_managed_(&memory, size, kForEveryStream);
  return Memory(reinterpret_cast<std::byte*>(memory));
}

void Gpu::Free::operator()(std::byte* memory) const noexcept {
  const Gpu& gpu = first();
  cuda::Context popped = nullptr;
  if (gpu.driver.push_context.unchecked(gpu.context_) != cuda::kSuccess) return;
  gpu.free_.unchecked(cuda::pointer_of(memory));
  gpu.driver.pop_context.unchecked(&popped);
}

void Gpu::copy(void* to, const void* from, size_t size) const {
  if (size == 0) return;
  const auto current = enter();
  copy_(cuda::pointer_of(to), cuda::pointer_of(from), size);
  // A copy to the device may still be under way.
  driver.synchronise_stream(nullptr);
}

std::string name_first_gpu() {
  return ask_child([] { return Gpu::first().name(); });
}

}  // namespace weft::tools
