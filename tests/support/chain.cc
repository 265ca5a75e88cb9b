#include "tests/support/chain.h"

#include <atomic>
#include <cstdlib>

namespace sigwalk::test {

namespace {

std::atomic<unsigned> chains_made{0};  // Orders nothing.

}  // namespace

Chain::Chain(std::size_t depth, std::size_t frame_size)
    : serial_(chains_made++),
      depth_(depth),
      frame_size_(frame_size),
      levels_(static_cast<Level*>(std::calloc(depth, sizeof(Level)))) {}

Chain::~Chain() { std::free(levels_); }

// Three functions in turn, so that frames out of order do not match.
template <int Variant>
[[gnu::noinline]] void Chain::descend(std::size_t index, Callback leaf) {
  *static_cast<volatile char*>(__builtin_alloca(frame_size_)) = Variant;
  levels_[index] = {__builtin_return_address(0),
                    reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))};
  if (index == 0) {
    leaf();
  } else {
    descend<(Variant + 1) % 3>(index - 1, leaf);
  }
  no_tail_call();
}

template <int Variant>
[[gnu::noinline]] void Chain::enter(Callback leaf) {
  descend<Variant % 3>(depth_ - 1, leaf);
  asm volatile("" : : "r"(Variant) : "memory");  // Keeps the variants from being merged.
}

void Chain::run(Callback leaf) {
  constexpr void (Chain::*kEntries[])(Callback) = {&Chain::enter<0>, &Chain::enter<1>,
                                                   &Chain::enter<2>, &Chain::enter<3>};
  (this->*kEntries[serial_ % 4])(leaf);
}

void Chain::with_last_link(std::uintptr_t link, Callback body) const {
  volatile std::uintptr_t& slot = *reinterpret_cast<std::uintptr_t*>(record(depth_ - 1));
  const std::uintptr_t healthy = slot;
  slot = link;
  body();
  slot = healthy;
}

std::size_t Chain::end_in(void* const* pcs, std::size_t depth) const {
  for (std::size_t start = 0; start + depth_ <= depth; ++start) {
    std::size_t matched = 0;
    while (matched < depth_ && pcs[start + matched] == return_address(matched)) ++matched;
    if (matched == depth_) return start + depth_;
  }
  return 0;
}

}  // namespace sigwalk::test
