// The program's operator new, which counts, can be made to fail, and spoils what is
// freed. Sanitizers and Valgrind put their own in its place.

#ifndef SIGWALK_TESTS_TABLES_HEAP_H_
#define SIGWALK_TESTS_TABLES_HEAP_H_

#include <cstddef>

namespace sigwalk::test {

inline constexpr char kOwnHeap[] = "sanitizers replace operator new";

std::size_t live_blocks();
std::size_t live_bytes();

// This thread's `nth` allocation from now fails, counting from 1. None does for 0.
void fail_allocation(int nth);

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_TABLES_HEAP_H_
