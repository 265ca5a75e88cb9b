// The functions that a CallChain is made of.

#ifndef SIGWALK_BENCH_HARNESS_LINKS_H_
#define SIGWALK_BENCH_HARNESS_LINKS_H_

#include <array>
#include <cstddef>
#include <utility>

#include "bench/harness/call_chain.h"
#include "bench/harness/frame_sizes.h"

namespace sigwalk::bench {

// FramePointers only keeps the copies apart: the file that instantiates one sets the flags.
template <FramePointers, std::size_t kCount>
struct Links {
  template <std::size_t kPosition>
  [[gnu::noinline]] static void link(CallChain& chain) {
    char locals[size_of_locals(kPosition)];
    record_and_pick_callee(chain, kPosition, __builtin_return_address(0))(chain);
    asm volatile("" : "=m"(locals));  // Keeps the locals, and rules out a tail call.
  }

  [[gnu::always_inline]] static Link record_and_pick_callee(CallChain& chain, std::size_t position,
                                                            void* return_address) {
    chain.known_pcs_[position + 1] = return_address;
    return position == CallChain::kFirstLink ? chain.call_body_ : chain.links_[position - 1];
  }

  template <std::size_t... kPositions>
  static const Link* all(std::index_sequence<kPositions...>) {
    static constexpr std::array<Link, kCount> kLinks{link<kPositions>...};
    return kLinks.data();
  }

  static const Link* by_position() { return all(std::make_index_sequence<kCount>()); }
};

const Link* links_with_frame_pointers();
const Link* links_without_frame_pointers();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_LINKS_H_
