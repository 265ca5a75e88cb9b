// aarch64 puts tags and signatures in the top of pointers.

#include <cstdint>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

SCENARIO(records_need_only_8_byte_alignment) {
  auto* const words = static_cast<std::uintptr_t*>(__builtin_alloca(40));  // 16-byte aligned.
  put_record(words + 1, address(words + 3), 0x1111);
  put_record(words + 3, 0, 0x2222);
  const Observed seen = observe(Foreign::stop, Registers{1, address(words), address(words + 1)});
  CHECK_THAT(seen.trace.depth, ==, 3);
}

#ifdef __aarch64__
SCENARIO(tagged_links_are_followed) {
  constexpr std::uintptr_t kTag = std::uintptr_t{0x5a} << 56;
  const Region foreign = map(page_size());
  Chain chain;
  chain.run([&] {
    put_record(foreign.low, 0, 0x1111);
    const std::uintptr_t first = chain.record(0) | kTag;
    const std::uintptr_t healthy =
        *reinterpret_cast<std::uintptr_t*>(chain.record(chain.depth() - 1));
    const std::size_t depth = observe(Foreign::stop, Registers{1, first, first}).trace.depth;
    CHECK_THAT(depth, >, chain.depth() + 1);
    chain.with_last_link(healthy | kTag, [&] {
      CHECK_THAT(observe(Foreign::stop, Registers{1, first, first}).trace.depth, ==, depth);
    });
  });
  const std::uintptr_t tagged = address(foreign.low) | kTag;
  CHECK_THAT(observe(Foreign::copy, Registers{1, tagged, tagged}).trace.depth, ==, 2);
  CHECK(is_readable(reinterpret_cast<void*>(tagged), 8));
}

SCENARIO(signed_return_addresses_are_stripped) {
  Chain chain;
  chain.run([&] {
    bool any_signed = false;
    for (std::size_t i = 0; i < chain.depth(); ++i) {
      any_signed |= reinterpret_cast<void**>(chain.record(i))[1] != chain.return_address(i);
    }
    if (!any_signed) skip("return addresses are not signed here");
    expect_whole(chain, Foreign::copy);
  });
}
#endif

}  // namespace
}  // namespace sigwalk::test
