// Tells sigwalk about a fiber's stack, so that walks on it make no system call.
//
//   struct Fiber {
//     std::vector<char> stack = std::vector<char>(256 << 10);
//     sigwalk::StackRegistration registration{stack.data(), stack.size()};
//   };
//
// The owner vouches that, while the registration lasts, the stack can be read
// from any stack pointer in it up to its top. A guard at the low end is fine.

#ifndef SIGWALK_STACK_REGISTRATION_H_
#define SIGWALK_STACK_REGISTRATION_H_

#include <cstddef>
#include <utility>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/registered_stacks.h"

namespace sigwalk {

// Make, assign and destroy it outside signal handlers, on any thread. Ranges may
// overlap: each stays registered until its own registration ends, and a walk
// uses one of those that hold its stack pointer.
class StackRegistration {
 public:
  SIGWALK_INTERNAL_HIDDEN StackRegistration() noexcept = default;

  // Registers nothing if the range is empty, starts at null or runs past the
  // address space, or if memory has run out.
  SIGWALK_INTERNAL_HIDDEN StackRegistration(void* low, std::size_t size) noexcept
      : entry_(
            internal::register_stack(internal::arch::strip_tag(internal::address_of(low)), size)) {}

  SIGWALK_INTERNAL_HIDDEN StackRegistration(StackRegistration&& other) noexcept
      : entry_(std::exchange(other.entry_, nullptr)) {}

  SIGWALK_INTERNAL_HIDDEN StackRegistration& operator=(StackRegistration&& other) noexcept {
    StackRegistration taken(std::move(other));
    std::swap(entry_, taken.entry_);
    return *this;
  }

  SIGWALK_INTERNAL_HIDDEN ~StackRegistration() {
    if (auto* const entry = static_cast<internal::StackRegistry::Entry*>(entry_)) {
      entry->registry->remove(*entry);
    }
  }

  // Whether this holds a registration.
  SIGWALK_INTERNAL_HIDDEN explicit operator bool() const noexcept { return entry_ != nullptr; }

 private:
  void* entry_ = nullptr;  // Untyped: a member of a hidden type would hide this class.
};

}  // namespace sigwalk

#endif  // SIGWALK_STACK_REGISTRATION_H_
