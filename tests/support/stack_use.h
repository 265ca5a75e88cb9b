#ifndef SIGWALK_TESTS_SUPPORT_STACK_USE_H_
#define SIGWALK_TESTS_SUPPORT_STACK_USE_H_

#include <cstddef>

#include "tests/support/callback.h"

namespace sigwalk::test {

inline constexpr std::size_t kStackBudget = 2048;
inline constexpr std::size_t kStackBudgetOfRules = 3072;

// Paints the stack, runs `body`, and finds the deepest byte that changed.
std::size_t stack_used_by(Callback body);

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_STACK_USE_H_
