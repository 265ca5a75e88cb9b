// Any text as a symbol. A short buffer must get the start of what a long one gets.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "lib/symbols/demangle.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using sigwalk::internal::Text;
  const std::string_view symbol(reinterpret_cast<const char*>(data), size);
  std::vector<char> long_buffer(16 * size + 64);
  std::vector<char> short_buffer(size % 37 + 1);
  Text whole(long_buffer.data(), long_buffer.size());
  Text cut(short_buffer.data(), short_buffer.size());
  demangle(symbol, whole);
  demangle(symbol, cut);
  if (whole.is_full() || cut.view() != whole.view().substr(0, short_buffer.size() - 1) ||
      short_buffer[cut.size()] != '\0') {
    std::abort();
  }
  return 0;
}
