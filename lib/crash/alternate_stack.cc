#include <csignal>
#include <memory>
#include <new>

#include "lib/os/stacks.h"
#include "sigwalk/crash_handler.h"

namespace sigwalk {
namespace {

struct InstalledStack {
  internal::SpareStack memory;
  stack_t before{};
};

}  // namespace

AlternateStack::AlternateStack() noexcept {
  // The kernel's frame takes up to 11 KiB, with Intel's matrix registers, and our handler 1 KiB.
  constexpr std::size_t kEnough = 16 << 10;
  stack_t stack{};
  is_in_place_ = sigaltstack(nullptr, &stack) == 0 && stack.ss_size >= kEnough;
  if (is_in_place_) return;
  std::unique_ptr<InstalledStack> installed(new (std::nothrow) InstalledStack);
  if (installed == nullptr || installed->memory.top() == 0) return;
  stack.ss_size = internal::SpareStack::kSize;
  stack.ss_sp = internal::pointer_to(installed->memory.top() - stack.ss_size);
  stack.ss_flags = 0;
  is_in_place_ = sigaltstack(&stack, &installed->before) == 0;
  if (is_in_place_) state_ = installed.release();
}

// If this thread has another stack by now, ours may still be in use by the thread that made it, or
// be put back by whoever replaced it. So it is left mapped.
AlternateStack::~AlternateStack() {
  auto* const installed = static_cast<InstalledStack*>(state_);
  stack_t present{};
  if (installed != nullptr && sigaltstack(nullptr, &present) == 0 &&
      internal::address_of(present.ss_sp) + present.ss_size == installed->memory.top() &&
      sigaltstack(&installed->before, nullptr) == 0) {
    delete installed;
  }
}

}  // namespace sigwalk
