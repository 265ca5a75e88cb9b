#include "bench/harness/call_chain.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "bench/harness/frame_record.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

// Mostly small, a few large, with the published mean of 329 bytes. Each row begins
// and ends small, as those places in a trace go to the harness's own frames.
constexpr std::size_t kFrameSizes[] = {32, 64, 112, 2048, 96,  160, 48, 64,  //
                                       48, 32, 256, 1536, 464, 192, 64, 48};

// A host's frames are small, so a longer step is the junk that ends a fiber's chain.
bool has_caller(const FrameRecord* frame) {
  const auto step =
      reinterpret_cast<std::uintptr_t>(frame->caller) - reinterpret_cast<std::uintptr_t>(frame);
  return 0 < step && step < 4096;
}

}  // namespace

struct Links {
  using Link = void (*)(CallChain&);

  template <std::size_t kPosition>
  [[gnu::noinline]] static void link(CallChain& chain) {
    char locals[kFrameSizes[kPosition % std::size(kFrameSizes)] - sizeof(FrameRecord)];
    record_and_pick_callee(chain, kPosition, __builtin_return_address(0))(chain);
    asm volatile("" : "=m"(locals));  // Keeps the locals, and rules out a tail call.
  }

  [[gnu::always_inline]] static Link record_and_pick_callee(CallChain& chain, std::size_t position,
                                                            void* return_address) {
    chain.known_pcs_[position + 1] = return_address;
    return position == CallChain::kFirstLink ? chain.call_body_ : by_position[position - 1];
  }

  template <std::size_t... kPositions>
  static constexpr std::array<Link, sizeof...(kPositions)> all(std::index_sequence<kPositions...>) {
    return {link<kPositions>...};
  }

  static const std::array<Link, CallChain::kMaxDepth> by_position;
};

const std::array<Links::Link, CallChain::kMaxDepth> Links::by_position =
    all(std::make_index_sequence<CallChain::kMaxDepth>());

void on_new_thread(CallChain& chain) {
  const auto start = [](void* argument) -> void* {
    static_cast<CallChain*>(argument)->descend();
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, start, &chain) != 0) throw Unavailable("no more threads");
  pthread_join(thread, nullptr);
}

CallChain::CallChain(std::size_t depth, Host host) : host_(host), pcs_(depth), known_pcs_(depth) {
  if (depth < kMinDepth || depth > kMaxDepth) throw std::out_of_range("no chain of that depth");
}

void CallChain::descend() {
  const auto* frame = static_cast<const FrameRecord*>(__builtin_frame_address(0));
  std::size_t outer_pcs = 2;  // One in this function, one in its caller.
  for (; has_caller(frame); frame = frame->caller) ++outer_pcs;
  outermost_frame_ = reinterpret_cast<const char*>(frame);
  last_link_ = std::max(pcs_.size(), outer_pcs + kFirstLink + 1) - outer_pcs - 1;
  Links::by_position[last_link_](*this);
  asm volatile("");  // A tail call would drop this frame.
}

double CallChain::time_walks(Unwinder unwinder, std::size_t walks) {
  void** const pcs = pcs_.data();
  const std::size_t capacity = pcs_.size();
  std::size_t depth = 0;
  const double start = now_ns();
  for (; walks != 0; --walks) depth = unwinder(pcs, capacity);
  const double elapsed = now_ns() - start;

  innermost_frame_ = static_cast<const char*>(__builtin_frame_address(0));
  if (!is_right(depth)) saw_wrong_trace_ = true;
  std::fill(pcs_.begin(), pcs_.end(), nullptr);  // The next unwinder must earn its trace.
  return elapsed;
}

bool CallChain::is_right(std::size_t depth) const {
  const auto matches = [&](std::size_t missed) {
    return depth + missed >= pcs_.size() &&
           std::equal(known_pcs_.data() + kFirstLink, known_pcs_.data() + last_link_ + 2,
                      pcs_.data() + kFirstLink - missed);
  };
  // A library that was built without frame pointers misses its own caller.
  return matches(0) || matches(1);
}

void CallChain::throw_if_wrong() const {
  if (saw_wrong_trace_) throw std::runtime_error("a trace differs from the call chain");
}

double CallChain::mean_frame_size() const {
  // A little low: the span leaves out the small frames at its two ends.
  return static_cast<double>(outermost_frame_ - innermost_frame_) /
         static_cast<double>(pcs_.size());
}

}  // namespace sigwalk::bench
