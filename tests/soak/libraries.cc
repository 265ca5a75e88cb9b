#include "tests/soak/libraries.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "tests/soak/junk.h"
#include "tests/soak/sampling.h"
#include "tests/soak/tally.h"
#include "tests/soak/unwinders.h"

namespace sigwalk::soak {
namespace {

using CallBack = void(void (*)(void*), void*);

struct Stack {
  void* pcs[64];
  Trace trace;

  // pcs[0] is in unwind_exactly(), and pcs[1] in the function that this is inlined into.
  [[gnu::always_inline]] void take() { trace = unwind_exactly(nullptr, pcs, std::size(pcs)); }
};

// The library fills its frame with its return address, so another's rule would find a caller too.
[[gnu::noinline]] void walk_through(CallBack* function, Random& random) {
  Stack outer;
  Stack inner;
  outer.take();
  function([](void* stack) { static_cast<Stack*>(stack)->take(); }, &inner);
  require(inner.trace.stop == Stop::root, "a walk through a library reaches the root");
  require(inner.trace.depth == outer.trace.depth + 2 &&
              std::equal(&outer.pcs[2], &outer.pcs[outer.trace.depth], inner.pcs + 4),
          "no root is false");
  junk.post_code(reinterpret_cast<std::uintptr_t>(inner.pcs[random() % inner.trace.depth]), random);
  tally.walks_through_libraries.add();
}

}  // namespace

void run_library_shift(std::uint64_t seed) {
  Random random(seed);
  const Sampling sampling(random());
  const std::string program = program_invocation_name;
  const std::string stem = program.substr(0, program.rfind('/') + 1) + "libframe_";
  for (int round = 0; round < 20; ++round) {
    const std::string path =
        stem + (random() % 2 == 0 ? "256" : "288") + (random() % 4 == 0 ? "_none.so" : "_sha1.so");
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    require(library != nullptr, "dlopen works");
    void* const function = dlsym(library, "call_back");
    junk.post_code(reinterpret_cast<std::uintptr_t>(function), random);
    walk_through(reinterpret_cast<CallBack*>(function), random);
    dlclose(library);
  }
}

}  // namespace sigwalk::soak
