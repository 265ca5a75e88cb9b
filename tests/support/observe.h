// Walks for tests. Inline, so that they use the including file's kind of TLS.

#ifndef SIGWALK_TESTS_SUPPORT_OBSERVE_H_
#define SIGWALK_TESTS_SUPPORT_OBSERVE_H_

#include <cerrno>

#include <sigwalk/sigwalk.h>

#include "tests/support/chain.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

inline constexpr Foreign kForeignModes[] = {Foreign::copy, Foreign::cache, Foreign::stop};

// `start` is nothing, a ucontext_t or Registers. Checks that errno is left alone.
template <class... Start>
[[gnu::noinline]] Observed observe(Foreign foreign, const Start&... start) {
  Observed seen;
  const int before = errno;
  errno = EDOM;
  seen.trace = unwind(start..., seen.pcs, Observed::kCapacity, {0, foreign});
  CHECK_THAT(errno, ==, EDOM);
  errno = before;
  return seen;
}

// Cold and then warm, the trace has all of `chain` and ends as healthy ones do.
template <class... Start>
void expect_whole(const Chain& chain, Foreign foreign, const Start&... start) {
  for (int round = 0; round < 2; ++round) {
    const Observed seen = observe(foreign, start...);
    CHECK(chain.is_in(seen));
    CHECK_THAT(seen.trace.stop, ==, Stop::end_of_chain);
  }
}

inline void expect_healthy_walk(Foreign foreign = Foreign::copy) {
  Chain chain;
  chain.run([&] { expect_whole(chain, foreign); });
}

// Cold and then warm, the trace ends with `chain`. Returns why.
inline Stop stop_at_link(const Chain& chain, std::uintptr_t link, Foreign foreign = Foreign::copy) {
  Stop stops[2] = {};
  chain.with_last_link(link, [&] {
    for (Stop& stop : stops) {
      const Observed seen = observe(foreign);
      CHECK(chain.ends(seen));
      stop = seen.trace.stop;
    }
  });
  CHECK_THAT(stops[0], ==, stops[1]);
  return stops[0];
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_OBSERVE_H_
