// A Boost.Context stack allocator whose stacks are registered with sigwalk.
//
//   using Allocator = sigwalk::RegisteredStack<boost::context::protected_fixedsize_stack>;
//   boost::context::fiber fiber(std::allocator_arg, Allocator(), body);
//
// It wraps any allocator of fixed-size stacks, and includes nothing of Boost.

#ifndef SIGWALK_BOOST_CONTEXT_H_
#define SIGWALK_BOOST_CONTEXT_H_

#include <cstddef>
#include <new>
#include <utility>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/stack_registration.h"

namespace sigwalk {

// Boost copies and moves allocators between allocate() and deallocate(), so each
// registration lives at the top of its own stack, and takes 64 bytes of it.
template <class StackAllocator>
class RegisteredStack {
  using Context = decltype(std::declval<StackAllocator&>().allocate());

 public:
  RegisteredStack() = default;
  explicit RegisteredStack(StackAllocator allocator) : allocator_(std::move(allocator)) {}

  // Throws what the wrapped allocator throws.
  SIGWALK_INTERNAL_HIDDEN Context allocate() {
    Context context = allocator_.allocate();
    char* const top = static_cast<char*>(context.sp) - kReserved;
    context.sp = top;
    context.size -= kReserved;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.PlacementNew): place_above() aligns it.
    new (place_above(top)) StackRegistration(top - context.size, context.size);
    return context;
  }

  SIGWALK_INTERNAL_HIDDEN void deallocate(Context& context) noexcept {
    std::launder(static_cast<StackRegistration*>(place_above(context.sp)))->~StackRegistration();
    Context whole = context;
    whole.sp = static_cast<char*>(context.sp) + kReserved;
    whole.size += kReserved;
    allocator_.deallocate(whole);
  }

 private:
  static constexpr std::size_t kReserved = 64;  // Keeps the top as aligned as it was.

  // A stack of an odd size has an odd top.
  SIGWALK_INTERNAL_HIDDEN static void* place_above(void* top) noexcept {
    return static_cast<char*>(top) + (0 - internal::address_of(top)) % alignof(StackRegistration);
  }

  StackAllocator allocator_;
};

}  // namespace sigwalk

#endif  // SIGWALK_BOOST_CONTEXT_H_
