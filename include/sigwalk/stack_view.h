// A trace's addresses, as a StackTable gives them and a Profile takes them.

#ifndef SIGWALK_STACK_VIEW_H_
#define SIGWALK_STACK_VIEW_H_

#include <cstddef>

#include "sigwalk/internal/config.h"

namespace sigwalk {

// It does not own them.
struct StackView {
  void* const* pcs = nullptr;  // Innermost first.
  std::size_t depth = 0;
  // Whether pcs[0] is an interrupted instruction, as in a trace from a ucontext_t. If not, it is a
  // return address, as the others are.
  bool was_interrupted = false;

  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN constexpr void* const* begin() const noexcept {
    return pcs;
  }
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN constexpr void* const* end() const noexcept {
    return pcs + depth;
  }
};

}  // namespace sigwalk

#endif  // SIGWALK_STACK_VIEW_H_
