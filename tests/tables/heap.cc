#include "tests/tables/heap.h"

#include <malloc.h>

#include <atomic>
#include <cstring>
#include <new>

namespace sigwalk::test {
namespace {

// Tallies, which order nothing.
std::atomic<std::size_t> block_tally{0};
std::atomic<std::size_t> byte_tally{0};

thread_local int until_failure = 0;

}  // namespace

std::size_t live_blocks() { return block_tally; }
std::size_t live_bytes() { return byte_tally; }
void fail_allocation(int nth) { until_failure = nth; }

}  // namespace sigwalk::test

#ifndef SIGWALK_TEST_SANITIZED

void* operator new(std::size_t size) {
  namespace test = sigwalk::test;
  const bool fails = test::until_failure != 0 && --test::until_failure == 0;
  void* const block = fails ? nullptr : malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  ++test::block_tally;
  test::byte_tally += malloc_usable_size(block);
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  namespace test = sigwalk::test;
  if (block == nullptr) return;
  --test::block_tally;
  test::byte_tally -= malloc_usable_size(block);
  explicit_bzero(block, malloc_usable_size(block));
  free(block);
}

void operator delete(void* block, std::size_t) noexcept { operator delete(block); }

#endif
