// Tries to fool a TraceCache. The plain walk is the truth.

#include <alloca.h>
#include <sys/mman.h>

#include <csetjmp>
#include <type_traits>

#include <sigwalk/stack_registration.h>
#include <sigwalk/trace_cache.h>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/stack_use.h"

namespace sigwalk::test {
namespace {

using internal::Address;

static_assert(std::is_trivially_destructible_v<TraceCache> && (TraceCache(), true));

TraceCache shared_cache;

constexpr std::size_t kRoomy = 400;

// `start` is nothing or a ucontext_t. Returns the depth.
template <class... Start>
[[gnu::noinline]] std::size_t compare_with_plain(std::size_t capacity, std::size_t skip,
                                                 const Start&... start) {
  void* cached[kRoomy + 1];
  void* plain[kRoomy];
  for (void* volatile& pc : cached) pc = cached;
  const Trace ours = shared_cache.unwind(exact, start..., cached, capacity, {skip});
  const Trace truth = unwind(exact, start..., plain, capacity, {skip});
  CHECK_THAT(ours.depth, ==, truth.depth);
  CHECK_THAT(ours.stop, ==, truth.stop);
  // Unless there is a start, the two are called from different places in this function.
  for (std::size_t i = sizeof...(start) + skip == 0 ? 1 : 0; i < truth.depth; ++i) {
    CHECK_THAT(cached[i], ==, plain[i]);
  }
  CHECK_THAT(cached[truth.depth], ==, static_cast<void*>(cached));
  return truth.depth;
}

// The first walks bring the rules into their cache, and only those after them leave a trail.
void compare_often(int times = 4) {
  while (times-- != 0) compare_with_plain(kRoomy, 0);
}

// A stack of random functions. Their frames have few sizes and stay mostly unwritten, so equal
// return addresses come back at equal places, and dead ones lie about.
class Maze {
 public:
  explicit Maze(Callback at_each_turn) : at_each_turn_(at_each_turn) {}

  void wander(int turns, int deepest) {
    turns_ = turns;
    deepest_ = deepest;
    while (turns_ > 0) turn(0);
  }

  Random random{1};

 private:
  template <int kWords, int kCopy>
  [[gnu::noinline]] void plain_frame(int depth) {
    std::uintptr_t room[kWords];
    turn(depth);
    asm volatile("" : : "r"(room), "n"(kCopy));
  }

  // Two of these in a row may swap sizes, which changes a saved frame pointer and nothing below it.
  [[gnu::noinline]] void sized_frame(int depth) {
    void* const room = alloca(16 + random() % 3 * 64);
    turn(depth);
    asm volatile("" : : "r"(room));
  }

  [[gnu::always_inline]] void turn(int depth) {
    do {
      if (--turns_ % 2 == 0) at_each_turn_();
      if (turns_ <= 0 || depth == deepest_) return;
      constexpr void (Maze::*kWays[])(int) = {&Maze::plain_frame<2, 0>, &Maze::plain_frame<2, 1>,
                                              &Maze::plain_frame<10, 0>, &Maze::sized_frame};
      if (random() % 4 != 0) (this->*kWays[random() % 4])(depth + 1);
    } while (random() % 3 == 0);
  }

  Callback at_each_turn_;
  int turns_ = 0;
  int deepest_ = 0;
};

int turns() { return internal::arch::running_on_valgrind() || is_emulated() ? 600 : 6000; }

SCENARIO_ONCE(cache_does_reuse_frames) {
  skip_if_sanitized("Valgrind has no warm stack, and a sanitizer's frames may have no quick rule");
  Chain chain;
  chain.run([&] {
    const Address outer = address(chain.return_address(chain.depth() - 1));
    for (int round = 0; round < 8; ++round) {
      // Only a walk that needs this rule brings it back.
      internal::no_tables->cache.erase(round == 7 ? outer : 0);
      Observed seen;
      seen.trace = shared_cache.unwind(exact, seen.pcs, Observed::kCapacity);
      CHECK(chain.is_in(seen) && seen.trace.stop == healthy_stop());
    }
    CHECK(!internal::no_tables->cache.find(outer));
  });
}

SCENARIO_ONCE(cache_is_not_fooled_by_dead_frames_alloca_or_recursion) {
  const auto compare = [] { compare_with_plain(kRoomy, 0); };
  for (const int deepest : {3, 8}) Maze(compare).wander(turns(), deepest);
}

SCENARIO_ONCE(cache_keeps_to_capacity_and_skip) {
  Random random(2);
  const auto compare = [&] {
    compare_with_plain(random() % 3 == 0 ? kRoomy : random() % 20, random() % 4);
  };
  Maze(compare).wander(turns(), 8);
  CHECK_THAT(shared_cache.unwind(exact, nullptr, 9).stop, ==, Stop::buffer_full);
}

SCENARIO_ONCE(cache_takes_stacks_deeper_than_itself) {
  const auto compare = [] { compare_with_plain(kRoomy, 0); };
  for (const std::size_t depth : {110U, 300U, 5U}) {
    Chain(depth, 32).run([&] { Maze(compare).wander(turns() / 10, 20); });
  }
}

SCENARIO_ONCE(cache_is_not_fooled_by_longjmp) {
  static std::jmp_buf exit;
  static int walks;
  const auto compare_or_jump = [] {
    compare_with_plain(kRoomy, 0);
    if (++walks % 7 == 0) std::longjmp(exit, 1);
  };
  static Maze maze(compare_or_jump);
  setjmp(exit);
  while (walks < turns() / 3) maze.wander(50, 8);
}

SCENARIO_ONCE(cache_follows_its_thread_to_fibers_and_to_a_reused_stack) {
  if (internal::arch::running_on_valgrind()) skip("Memcheck forbids an ended thread's stack");
  const Region stack = map(kStackSize);
  for (int round = 0; round < 6; ++round) {
    Chain chain(3);
    const auto body = [&] { chain.run([] { compare_often(); }); };
    body();
    // In turn the memory is a thread's stack, a registered fiber's and a foreign one's.
    const StackRegistration registration(stack.low, round % 3 == 1 ? stack.size : 0);
    if (round % 3 != 0) {
      on_fiber(stack, body);
    } else if (!is_thread_sanitized()) {
      on_thread(body, stack);
    }
  }
}

// LIVE: the old frames are not looked at unless the new walk could load from there.
SCENARIO_ONCE(cache_does_not_touch_a_stack_that_is_gone) {
  const Region stack = map(kStackSize);
  {
    const StackRegistration registration(stack.low, stack.size);
    on_fiber(stack, [] { Chain().run([] { compare_often(); }); });
  }
  CHECK(munmap(stack.low, stack.size) == 0);
  compare_often();
  for (const Address sp : {address(stack.low), Address{0}, Address{0} - 8}) {
    if (internal::arch::running_on_valgrind()) break;  // Memcheck reports the probes of junk.
    void* pcs[8];
    const Registers junk{internal::return_address(), sp, sp, 0, true};
    CHECK_THAT(shared_cache.unwind(exact, junk, pcs, 8).depth, ==, 1);
  }
}

SCENARIO_ONCE(cache_is_not_fooled_by_a_library_in_anothers_place) {
  if (is_static()) skip("a static program loads no modules");
  for (int round = 0; round < 6; ++round) {
    const Library library(round % 2 == 0 ? "libframe_256_sha1.so" : "libframe_288_sha1.so");
    library.function()([](void*) { compare_often(); }, nullptr);
  }
}

// For a library's own copy of sigwalk, that library is permanent.
SCENARIO_ONCE(cache_is_not_fooled_by_a_user_in_anothers_place) {
  if (kIsAarch64 || is_static() || access(beside_program("libcache_user_16.so"), F_OK) != 0) {
    skip("this build has no libraries that use a cache");
  }
  const Address words[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  void* first_place = nullptr;
  for (const char* name : {"libcache_user_16.so", "libcache_user_32.so"}) {
    void* const library = dlopen(beside_program(name), RTLD_NOW);
    CHECK(library != nullptr);
    void* const code = dlsym(library, "bare_rule");
    if (first_place != nullptr && first_place != code) skip("the library went elsewhere");
    const auto caller_of =
        reinterpret_cast<void* (*)(TraceCache&, const Registers&)>(dlsym(library, "caller_of"));
    const Registers start{address(code) + 5, address(words), 0, 0, true};
    for (int round = 0; round < 4; ++round) {
      CHECK_THAT(address(caller_of(shared_cache, start)), ==, first_place == nullptr ? 2 : 4);
    }
    first_place = code;
    dlclose(library);
  }
}

// A handler's own trace leads through the interrupted walk, and its context's starts there.
SCENARIO_ONCE(cache_may_be_used_or_left_by_a_handler_at_any_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  Chain chains[] = {Chain(2, 64), Chain(3, 32)};
  static int steps;
  static int last;
  static sigjmp_buf exit;
  const auto walk_in = [](Chain& chain) {
    chain.run([&] {
      Observed seen;
      seen.trace = shared_cache.unwind(exact, seen.pcs, Observed::kCapacity);
      CHECK(chain.is_in(seen) && seen.trace.stop == healthy_stop());
    });
  };
  const auto at_step = [] {
    if (++steps != last / 2) return;
    if (last % 2 == 0) siglongjmp(exit, 1);
    compare_with_plain(kRoomy, 0, interrupted());
    compare_with_plain(kRoomy, 0);
    stop_stepping();
  };
  for (int round = 0; round < 4; ++round)
    for (Chain& chain : chains) walk_in(chain);
  // Where no rule proves the root, a walk goes on for long after it has left the cache.
  for (last = 2; last < 2000; last += 3) {
    static volatile bool is_stepped;
    // All three walks start at one place, as those of a hook in malloc do.
    for (volatile int walk = 0; walk < 3; walk = walk + 1) {
      is_stepped = walk == 1;
      if (is_stepped) steps = 0;
      if (sigsetjmp(exit, 1) != 0) continue;
      single_step([&] { walk_in(chains[walk % 2]); },
                  [&] { is_stepped ? at_step() : stop_stepping(); });
    }
    if (steps < last / 2) break;
  }
  CHECK_THAT(last, >, 400);
}

SCENARIO(cache_needs_no_more_stack_than_a_plain_walk) {
  skip_if_sanitized("sanitizers enlarge frames");
  static void* pcs[64];
  for (int round = 0; round < 4; ++round) {
    CHECK_THAT(stack_used_by([] { shared_cache.unwind(exact, pcs, 64); }), <=, kStackBudgetOfRules);
  }
}

}  // namespace
}  // namespace sigwalk::test
