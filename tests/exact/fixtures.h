// What the scenarios of `exact` share. They do without the C++ runtime.

#ifndef SIGWALK_TESTS_EXACT_FIXTURES_H_
#define SIGWALK_TESTS_EXACT_FIXTURES_H_

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include <sigwalk/exact.h>

#include "tests/support/chain.h"
#include "tests/support/pages.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {

inline constexpr bool kIsAarch64 = internal::arch::kHasLinkRegister;

inline bool is_glibc() { return confstr(_CS_GNU_LIBC_VERSION, nullptr, 0) != 0; }
inline bool is_static() {
  return internal::program_image().find_segment(PT_INTERP).empty() &&
         internal::arch::bound_debug_address() == 0;
}

// musl has no rules for the frames under main(), so nothing proves that they are the last.
inline Stop healthy_stop() { return is_glibc() ? Stop::root : Stop::end_of_chain; }

// `start` is nothing, a ucontext_t or Registers. Checks that errno is left alone.
template <class... Start>
[[gnu::noinline]] Observed trace(const Start&... start) {
  Observed seen;
  const int before = errno;
  errno = EDOM;
  seen.trace = unwind(exact, start..., seen.pcs, Observed::kCapacity);
  CHECK_THAT(errno, ==, EDOM);
  errno = before;
  return seen;
}

// Cold and then warm.
template <class... Start>
void expect_trace(const Chain& chain, Stop stop, const Start&... start) {
  for (int round = 0; round < 2; ++round) {
    const Observed seen = trace(start...);
    CHECK(chain.is_in(seen));
    CHECK_THAT(seen.trace.stop, ==, stop);
  }
}

// A function under test: it calls the first argument with the second.
using CallBack = void(void (*)(void*), void*);

// One of the libraries that are built from modules/frame.cc.
class Library {
 public:
  explicit Library(const char* name)
      : Library(is_static() ? nullptr : dlopen(beside_program(name), RTLD_NOW)) {}
  explicit Library(void* handle) : handle_(handle) {
    if (is_static()) skip("a static program loads no modules");
    CHECK(handle_ != nullptr);
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { dlclose(handle_); }

  [[nodiscard]] CallBack* function() const {
    return reinterpret_cast<CallBack*>(dlsym(handle_, "call_back"));
  }

 private:
  void* handle_;
};

struct SeenFromCallback {
  Observed seen;  // pcs[2] is in the function that called back.
  void* return_address;
};

// Not a lambda, which without optimisation has two frames.
inline void look_from_callback(void* result) {
  *static_cast<SeenFromCallback*>(result) = {
      trace(), internal::pointer_to(internal::arch::strip_signature(internal::return_address()))};
}

// The frames above the caller of `function`, as seen from under it, are just those that are seen
// from that caller. Between them and the callback there is one frame. Cold and then warm.
[[gnu::noinline]] inline void expect_trace_through(CallBack* function, Stop stop) {
  const Observed outer = trace();
  static thread_local SeenFromCallback result;
  const auto& [inner, in_function] = result;
  for (int round = 0; round < 2; ++round) {
    function(look_from_callback, &result);
    CHECK_THAT(inner.trace.depth, ==, outer.trace.depth + 2);
    CHECK_THAT(inner.pcs[2], ==, in_function);
    CHECK(std::memcmp(inner.pcs + 4, outer.pcs + 2, (outer.trace.depth - 2) * sizeof(void*)) == 0);
    CHECK_THAT(inner.trace.stop, ==, stop);
  }
  // It keeps a frame pointer, without which aarch64 cannot come back from code with no rules.
  asm volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
}

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_EXACT_FIXTURES_H_
