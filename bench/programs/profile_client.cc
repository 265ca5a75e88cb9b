// Adds so many distinct stacks to a Profile, and writes it to memory.
//
//   profile_client .pb.gz|.folded|.svg STACKS    prints the ns, and the KiB at the peak

#include <cstdio>
#include <random>
#include <string>

#include <sigwalk/internal/modules/module_finder.h>
#include <sigwalk/profile.h>

#include "bench/programs/cost.h"

int main(int argc, char** argv) {
  namespace internal = sigwalk::internal;
  using sigwalk::bench::kibibytes_of;
  const auto format = argc == 3 ? sigwalk::profile_format_of(argv[1]) : std::nullopt;
  internal::Module library{};  // libstdc++, which has thousands of names.
  if (!format || !internal::ModuleFinder().find(reinterpret_cast<internal::Address>(std::terminate),
                                                internal::ModuleFinder::Effort::all, library)) {
    return 2;
  }
  const std::size_t stacks = std::stoul(argv[2]);
  // A larger profile has more addresses too.
  const std::size_t addresses = stacks / 10;
  const std::size_t gap = (library.code.high - library.code.low) / (addresses + 1);

  std::error_code error;
  const long before = kibibytes_of("VmHWM:", "status");
  const long ns = sigwalk::bench::nanoseconds_of([&] {
    sigwalk::Profile profile;
    std::minstd_rand random;
    void* pcs[24];
    for (std::size_t stack = 0; stack < stacks && !error; ++stack) {
      const std::size_t new_frames = stack % 100 == 0 ? std::size(pcs) : 1 + random() % 12;
      for (std::size_t i = 0; i < new_frames; ++i) {
        pcs[i] = internal::pointer_to(library.code.low + gap * (1 + random() % addresses));
      }
      error = profile.add({pcs, std::size(pcs)}, {1, 1'000'000}, {{"tid", stack % 8}});
    }
    std::string bytes;
    if (!error) error = profile.write_to_string(bytes, *format);
  });
  std::printf("%ld %ld\n", ns, kibibytes_of("VmHWM:", "status") - before);
  return error ? 1 : 0;
}
