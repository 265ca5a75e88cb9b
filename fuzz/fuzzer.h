// What every fuzz target does with its input.

#ifndef SIGWALK_FUZZ_FUZZER_H_
#define SIGWALK_FUZZ_FUZZER_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "tests/unit/support/choices.h"
#include "tests/unit/support/verdict.h"

namespace sigwalk::internal {

// A Scenario is built from Choices, and its run() returns a Verdict.
template <class Scenario>
int fuzz(const std::uint8_t* data, std::size_t size) {
  Choices choices({data, data + size});
  const Verdict verdict = Scenario(choices).run();
  if (verdict.broken_rule().empty()) return 0;
  std::cerr << "Broken rule: " << verdict.broken_rule() << '\n';
  std::abort();
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_FUZZ_FUZZER_H_
