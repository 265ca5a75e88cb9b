#include "tests/support/stack_use.h"

#include <cstdint>

#include "tests/support/pages.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

constexpr std::size_t kPainted = 16 << 10;
constexpr unsigned char kPaint = 0xa5;

[[gnu::noinline]] std::uintptr_t paint() {
  volatile unsigned char area[kPainted];
  for (volatile unsigned char& byte : area) byte = kPaint;
  volatile std::uintptr_t low = address(area);
  return low;  // NOLINT(clang-analyzer-core.StackAddressEscape)
}

}  // namespace

std::size_t stack_used_by(Callback body) {
  skip_if_sanitized("sanitizers enlarge frames");
  const std::uintptr_t low = paint();
  body();
  std::size_t untouched = 0;
  while (*reinterpret_cast<volatile unsigned char*>(low + untouched) == kPaint) ++untouched;
  return kPainted - untouched;
}

}  // namespace sigwalk::test
