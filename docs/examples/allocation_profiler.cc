// Charges every `new` to its call stack. A walk never allocates, so the allocator
// needs no guard against being entered again.

#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include <sigwalk/sigwalk.h>

struct Site {
  std::array<void*, 8> pcs;
  std::size_t depth;
  std::size_t bytes;
};

std::mutex sites_mutex;
std::array<Site, 256> sites;  // The last takes what finds no room.

void charge(const Site& allocation) {
  const std::lock_guard lock(sites_mutex);
  Site& site = *std::find_if(sites.begin(), sites.end() - 1, [&](const Site& known) {
    return known.depth == 0 || known.pcs == allocation.pcs;
  });
  site = {allocation.pcs, allocation.depth, site.bytes + allocation.bytes};
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  Site allocation{{}, 0, size};
  sigwalk::Options options;
  options.skip = 1;  // This function.
  allocation.depth = sigwalk::unwind(allocation.pcs.data(), allocation.pcs.size(), options).depth;
  charge(allocation);
  if (void* const block = std::malloc(std::max<std::size_t>(size, 1))) return block;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t) noexcept { std::free(block); }

[[gnu::noinline]] std::vector<char> load_image() { return std::vector<char>(100'000); }
[[gnu::noinline]] std::vector<char> load_caption() { return std::vector<char>(300); }

int main() {
  for (volatile int page = 0; page < 10; page = page + 1) {
    load_image();
    load_caption();
  }

  std::sort(sites.begin(), sites.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
  for (const Site& site : sites) {
    if (site.bytes == 0) break;
    dprintf(STDOUT_FILENO, "%zu bytes from\n", site.bytes);
    backtrace_symbols_fd(site.pcs.data(), static_cast<int>(site.depth), STDOUT_FILENO);
  }
  return sites[0].bytes == 1'000'000 && sites[1].bytes == 3000 ? 0 : 1;
}
