#include "bench/harness/cache_sweep.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <fstream>

#include "bench/harness/mapping.h"

namespace sigwalk::bench {
namespace {

constexpr std::size_t kLineSize = 64;
constexpr std::size_t kMebibyte = 1 << 20;

// sysconf() gives the sum over a package's caches, of which one core sees a part.
std::size_t sweep_size() {
  std::size_t kibibytes = 0;
  std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kibibytes;
  return std::clamp(2 * kibibytes * 1024, 32 * kMebibyte, 256 * kMebibyte);
}

struct Ballast : Mapping {
  Ballast() : Mapping(sweep_size()) {
    madvise(data(), size(), MADV_NOHUGEPAGE);  // Huge pages would spare the TLB.
    madvise(data(), size(), MADV_DONTFORK);    // Keeps the cases that fork quick.
    populate();
  }
};

}  // namespace

void sweep_caches() {
  static const Ballast ballast;
  const volatile char* const bytes = ballast.data();
  for (std::size_t at = 0; at < ballast.size(); at += kLineSize) static_cast<void>(+bytes[at]);
}

}  // namespace sigwalk::bench
