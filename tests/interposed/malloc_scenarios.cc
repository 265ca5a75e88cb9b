// The promise SIGNAL_SAFE, in a program that replaces glibc's malloc.

#include <dlfcn.h>

#include <cstdlib>

#include "tests/modules/module.h"
#include "tests/support/observe.h"
#include "tests/support/places.h"

namespace {

thread_local int allocations = 0;
thread_local const sigwalk::test::Callback* inside_malloc = nullptr;

void note_allocation() {
  ++allocations;
  if (inside_malloc != nullptr) (*inside_malloc)();
  sigwalk::test::no_tail_call();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);

void* malloc(std::size_t size) noexcept { return note_allocation(), __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return note_allocation(), __libc_calloc(count, size);
}
void* realloc(void* old, std::size_t size) noexcept {
  return note_allocation(), __libc_realloc(old, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)

namespace sigwalk::test {
namespace {

// `walk` is this thread's first, and runs inside malloc.
template <class Walk>
void check_inside_malloc(Walk walk) {
  const auto check = [&] {
    Chain chain;
    const auto trace = [&] {
      CHECK_THAT(allocations, ==, 1);
      CHECK(chain.is_in(walk()));
    };
    chain.run([&] {
      void* (*volatile allocate)(std::size_t) = std::malloc;
      const Callback callback(trace);
      allocations = 0;
      inside_malloc = &callback;
      void* const block = allocate(1);
      inside_malloc = nullptr;
      CHECK_THAT(allocations, ==, 1);
      std::free(block);
    });
  };
  check();
  on_thread(check);
  on_fiber(map(kStackSize), check);
}

SCENARIO(first_walk_from_inside_malloc_allocates_nothing) {
  check_inside_malloc([] {
    char byte;
    CHECK(thread_stack() && is_readable(&errno, 1) && safe_read(&errno, &byte, 1) == 1);
    return observe(Foreign::copy);
  });
}

SCENARIO(first_walk_in_a_loaded_module_allocates_nothing) {
  void* const handle = dlopen(beside_program("libwalker.so"), RTLD_LAZY);
  CHECK(handle != nullptr);
  const auto& module = *static_cast<const Module*>(dlsym(handle, "test_module"));
  module.set_probe(current_probe());
  check_inside_malloc([&] {
    Observed seen;
    seen.trace = module.unwind(seen.pcs, Observed::kCapacity, Foreign::copy);
    return seen;
  });
}

}  // namespace
}  // namespace sigwalk::test
