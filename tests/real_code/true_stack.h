// Single-steps some work, and keeps its true callers by watching each call and return.

#ifndef SIGWALK_TESTS_REAL_CODE_TRUE_STACK_H_
#define SIGWALK_TESTS_REAL_CODE_TRUE_STACK_H_

#include "tests/support/callback.h"

namespace sigwalk::test {

// Counts of instructions.
struct Score {
  long all = 0;
  long right = 0;   // The trace has the true callers, and no others.
  long proven = 0;  // It ends with Stop::root.
  long proven_but_wrong = 0;
  long right_for_libgcc = 0;
  long right_for_libgcc_alone = 0;

  // Where libgcc finds no FDE. A guess may leave out callers that have none either.
  long without_fde = 0;
  long reaching_main = 0;
  long guessed_right = 0;
};

// Checks every `stride`-th instruction, also through a TraceCache, and prints the score.
// SIGWALK_TEST_SCALE=N in the environment checks N times as many, as far as there are.
Score score_each_instruction(const char* name, Callback work, long stride = 1);

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_REAL_CODE_TRUE_STACK_H_
