// The module's one StackRegistry.

#ifndef SIGWALK_INTERNAL_MEMORY_REGISTERED_STACKS_H_
#define SIGWALK_INTERNAL_MEMORY_REGISTERED_STACKS_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/range_registry.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_STATE_SCOPE {

// Walks reach the registry through this pointer alone, so a module that never
// registers a stack does not carry its 8 MiB of zeros. Relaxed: the registry is
// constant-initialised, and orders its own contents.
SIGWALK_INTERNAL_STATE inline std::atomic<const StackRegistry*> registry_in_use{nullptr};
SIGWALK_INTERNAL_STATE inline ZeroFilled<StackRegistry> registry_storage;

}  // namespace SIGWALK_INTERNAL_STATE_SCOPE

inline Range registered_stack_at(Address address) noexcept {
  const StackRegistry* const registry = registry_in_use.load(std::memory_order_relaxed);
  return registry != nullptr ? registry->find(address) : Range{};
}

// Null if the range is not one, or memory has run out.
inline StackRegistry::Entry* register_stack(Address low, std::size_t size) noexcept {
  if (low == 0 || size == 0 || !Range{0, arch::kAddressLimit}.contains(low, size)) return nullptr;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(nullptr, nullptr, [] { registry_storage->unlock_in_child(); });
    registry_in_use.store(registry_storage.get(), std::memory_order_relaxed);
  });
  return registry_storage->add({low, low + size});
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_REGISTERED_STACKS_H_
