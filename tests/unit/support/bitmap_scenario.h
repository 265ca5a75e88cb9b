// Drives a PageBitmap beside a plain set of the pages probed since the last
// forget(). Probes get interrupted, as by a signal handler, and abandoned, as by
// siglongjmp.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_BITMAP_SCENARIO_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_BITMAP_SCENARIO_H_

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <set>

#include "sigwalk/internal/memory/page_bitmap.h"
#include "tests/unit/support/choices.h"
#include "tests/unit/support/verdict.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Calls learn() with a prober that never returns.
[[gnu::noinline]] inline void abandon_probe(PageBitmap& bitmap, Address page) {
  std::jmp_buf escape;
  if (setjmp(escape) != 0) return;
  bitmap.learn(page, 1, [&](Address, std::size_t) -> std::size_t { std::longjmp(escape, 1); });
}

class BitmapScenario {
 public:
  // Chunks this far apart compete for the same words, and this many fit.
  static constexpr Address kRivalDistance = 53 * PageBitmap::kChunkSize;
  static constexpr std::size_t kWays = 4;
  // A word has no room for the number of a chunk this high.
  static constexpr Address kWide = Address{1} << 48;

  explicit BitmapScenario(Choices& choices) : choices_(choices) {}

  Verdict run() {
    while (!choices_.exhausted()) act(0);
    return verdict_;
  }

 private:
  static constexpr int kMaxNesting = 3;

  // Out of line, so that each nested walk has a frame of its own, as a handler does.
  [[gnu::noinline]] void act(int nesting) {
    if (choices_.one_in(12)) forget();
    if (choices_.one_in(4)) page_ = any_page();
    const Address page = page_ + choices_.below(40) * kPageSize;
    bitmap_.catch_up(epoch_);
    if (choices_.one_in(32)) {
      is_disturbed_ = true;
      abandon_probe(bitmap_, page);
    } else if (choices_.one_in(2)) {
      learn(page, nesting);
    }
    check(page);
    check(any_page());
  }

  Address any_page() {
    const auto base = choices_.among<Address>({0x7f0000000000, 0x7f0000000000, 0x7f0000000000, 0,
                                               kWide - PageBitmap::kChunkSize, kWide << 1,
                                               0x7f0000000000 + (kWide << 1), kWide << 7});
    const Address rival = choices_.below(2 * kWays);
    return base + rival * kRivalDistance + choices_.below(64) * kPageSize;
  }

  void forget() {
    ++epoch_;
    probed_.clear();
    chunks_.clear();
    is_disturbed_ = probes_in_progress_ != 0;
  }

  void learn(Address page, int nesting) {
    const std::size_t count = 1 + choices_.below(40);
    const bool is_interrupted = nesting < kMaxNesting && choices_.one_in(4);
    std::size_t loadable = 0;
    const std::size_t result = bitmap_.learn(page, count, [&](Address first, std::size_t asked) {
      const Address chunk_end = (page / PageBitmap::kChunkSize + 1) * PageBitmap::kChunkSize;
      verdict_.require(first == page && asked == lesser(count, (chunk_end - page) / kPageSize),
                       "the probe covers what was asked, up to the chunk's end");
      loadable = choices_.one_in(2) ? choices_.below(asked + 1) : asked;
      for (std::size_t i = 0; i < loadable; ++i) probed_.insert(page + i * kPageSize);
      chunks_.insert(page / PageBitmap::kChunkSize);
      if (is_interrupted) interrupt(nesting + 1);
      return loadable;
    });
    verdict_.require(result == loadable, "learn() returns the probe's answer");
    if (!is_interrupted && page < kWide) {
      verdict_.require(bitmap_.known_end(page, 1) >= page + loadable * kPageSize,
                       "what was just learnt is known");
    }
  }

  void interrupt(int nesting) {
    is_disturbed_ = true;
    ++probes_in_progress_;
    if (choices_.one_in(2)) forget();
    for (auto walks = choices_.below(3); walks != 0; --walks) act(nesting);
    --probes_in_progress_;
  }

  void check(Address page) {
    constexpr std::size_t kFar = 64 * PageBitmap::kChunkSize;
    Address probed_end = page;
    while (probed_end < kWide && probed_.count(probed_end) != 0) probed_end += kPageSize;

    bitmap_.catch_up(epoch_);
    const Address end = bitmap_.known_end(page + choices_.below(2) * (kPageSize - 1), kFar);
    verdict_.require(page <= end && end <= probed_end, "FRESH: known pages were probed");
    if (!is_disturbed_ && chunks_.size() <= kWays) {
      verdict_.require(end == probed_end, "nothing is lost while there is room");
    }
  }

  Choices& choices_;
  Verdict verdict_;
  PageBitmap bitmap_;
  std::uint64_t epoch_ = 0;
  Address page_ = 0x7f0000000000;  // Changes seldom, so that actions meet.
  int probes_in_progress_ = 0;

  // Since the last forget():
  std::set<Address> probed_;
  std::set<Address> chunks_;
  bool is_disturbed_ = false;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_BITMAP_SCENARIO_H_
