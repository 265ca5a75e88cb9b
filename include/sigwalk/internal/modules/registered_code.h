// The functions that JITs have registered. Each is a module of its own, since those of two
// registrations may lie among each other.

#ifndef SIGWALK_INTERNAL_MODULES_REGISTERED_CODE_H_
#define SIGWALK_INTERNAL_MODULES_REGISTERED_CODE_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/range_registry.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The registry says what orders these.
struct RegisteredFunction {
  std::atomic<Address> record{0};
  std::atomic<Address> section_low{0};
  std::atomic<Address> section_high{0};
  // The function's witness. It is cleared before the owner may free the section, and no walk
  // relies on its order: the kernel reads it after each copy.
  std::atomic<std::uint64_t> serial{0};
  void* next_of_owner = nullptr;  // Walks do not read it.
};

using CodeRegistry = RangeRegistry<RegisteredFunction, 16>;

inline namespace SIGWALK_INTERNAL_STATE_SCOPE {

// As for stacks, a module that registers no code does not carry the registry. Relaxed: the registry
// is constant-initialised, and orders its own contents.
SIGWALK_INTERNAL_STATE inline std::atomic<const CodeRegistry*> code_registry_in_use{nullptr};
SIGWALK_INTERNAL_STATE inline ZeroFilled<CodeRegistry> code_registry_storage;
// Relaxed: it only has to give each registration a number of its own.
SIGWALK_INTERNAL_STATE inline std::atomic<std::uint64_t> code_registrations{0};

}  // namespace SIGWALK_INTERNAL_STATE_SCOPE

inline namespace SIGWALK_INTERNAL_REVISION {

[[gnu::noinline]] inline bool find_registered_code(Address pc, Module& module) noexcept {
  const CodeRegistry* const registry = code_registry_in_use.load(std::memory_order_relaxed);
  if (registry == nullptr) return false;
  clear_words(module);
  Address serial = 0;
  module.code = registry->find(pc, [&](const RegisteredFunction& function) noexcept {
    module.record = function.record.load(std::memory_order_acquire);
    module.extent = {function.section_low.load(std::memory_order_acquire),
                     function.section_high.load(std::memory_order_acquire)};
    module.witness = address_of(&function.serial);
    serial = function.serial.load(std::memory_order_acquire);
  });
  module.life = Module::Life::identified;
  module.witness_size = sizeof serial;
  module.alias = alias_for(module.witness, &serial, 1);
  return !module.code.empty() && serial != 0;
}

// The functions of one .eh_frame section, as a list whose head the owner keeps.
class RegisteredSection {
 public:
  explicit RegisteredSection(Range section) noexcept
      : section_(section), serial_(code_registrations.fetch_add(1, std::memory_order_relaxed) + 1) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
      pthread_atfork(nullptr, nullptr, [] { code_registry_storage->unlock_in_child(); });
      code_registry_in_use.store(code_registry_storage.get(), std::memory_order_relaxed);
    });
  }

  // False if memory has run out.
  bool add(Range code, Address record, void*& head) const noexcept {
    auto* const entry =
        code_registry_storage->add(code, [&](RegisteredFunction& function) noexcept {
          function.record.store(record, std::memory_order_release);
          function.section_low.store(section_.low, std::memory_order_release);
          function.section_high.store(section_.high, std::memory_order_release);
          function.serial.store(serial_, std::memory_order_release);
          function.next_of_owner = head;
        });
    if (entry != nullptr) head = entry;
    return entry != nullptr;
  }

  static void remove_all(void*& head) noexcept {
    while (auto* const entry = static_cast<CodeRegistry::Entry*>(head)) {
      head = entry->next_of_owner;
      entry->serial.store(0);
      entry->registry->remove(*entry);
    }
  }

 private:
  Range section_;
  std::uint64_t serial_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_REGISTERED_CODE_H_
