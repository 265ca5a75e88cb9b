// Junk registers. Random bits seldom hit a mapping, so most are made from bait:
// addresses of frame records that threads have posted, and that may be gone by now.

#ifndef SIGWALK_TESTS_SOAK_JUNK_H_
#define SIGWALK_TESTS_SOAK_JUNK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <random>

#include "sigwalk/types.h"

namespace sigwalk::soak {

using Random = std::mt19937_64;

class Junk {
 public:
  void post_bait(std::uintptr_t record, Random& random) {
    bait_[random() % kBaitCount].store(record, std::memory_order_relaxed);
  }

  void post_code(std::uintptr_t pc, Random& random) {
    code_[random() % kBaitCount].store(pc, std::memory_order_relaxed);
  }

  // Signal-safe, as is the next. Near code that may have been unloaded by now.
  std::uintptr_t pc(Random& random) const {
    const std::uintptr_t bait = code_[random() % kBaitCount].load(std::memory_order_relaxed);
    return bait + (random() % 4 == 0 ? random() % 8192 - 4096 : random() % 64);
  }

  Registers registers(const Registers& interrupted, Random& random) const {
    Registers junk{random(), value(interrupted.sp, random), value(interrupted.fp, random), random(),
                   random() % 2 == 0};
    // Only a frame pointer a little above the stack pointer gets a walk going.
    if (random() % 4 != 0) junk.sp = junk.fp - random() % 64 * 8;
    return junk;
  }

 private:
  static constexpr std::size_t kBaitCount = 16;  // Few, so that most of it is recent.

  std::uintptr_t value(std::uintptr_t real, Random& random) const {
    constexpr std::uintptr_t kNear = 512 << 10;  // Reaches guards and neighbours.
    const std::uintptr_t bait = bait_[random() % kBaitCount].load(std::memory_order_relaxed);
    const std::uintptr_t offset = (random() % (2 * kNear) - kNear) & ~std::uintptr_t{7};
    switch (random() % 12) {
      case 0: {
        const std::uintptr_t bits = random();
        return bits >> random() % 64;
      }
      case 1:
        return 0 - random() % 64;
      case 2:
        return real;
      case 3:
        return real + offset;
      case 4:
        return bait + offset;
      case 5:
        return ((bait + offset) | 4095) - 7;  // A record that straddles two pages.
      default:
        return bait;
    }
  }

  // These order nothing: stale is welcome.
  std::atomic<std::uintptr_t> bait_[kBaitCount] = {};
  std::atomic<std::uintptr_t> code_[kBaitCount] = {};
};

inline Junk junk;

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_JUNK_H_
