// Writes a report a line at a time. A reader that has gone, or that reads nothing for two seconds,
// ends the writing and does no other harm. SIGPIPE and SIGXFSZ must be blocked.

#ifndef SIGWALK_LIB_CRASH_OUTPUT_H_
#define SIGWALK_LIB_CRASH_OUTPUT_H_

#include <climits>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lib/crash/shelter.h"

namespace sigwalk::internal {

class Output {
 public:
  Output(int descriptor, const Shelter& shelter) noexcept
      : descriptor_(descriptor), shelter_(shelter) {}

  Output& character(char c) noexcept;
  Output& text(std::string_view text) noexcept;
  Output& number(std::uint64_t value, unsigned base = 10) noexcept;

  // For text from the process, which must not pass for our own. A byte is written as \xNN if it is
  // not printable ASCII, or is a backslash or `delimiter`.
  Output& escaped(std::string_view text, char delimiter) noexcept;

  void end_line() noexcept;

  [[nodiscard]] bool ok() const noexcept { return ok_; }

 private:
  void flush() noexcept;

  int descriptor_;
  const Shelter& shelter_;
  bool ok_ = true;
  std::size_t size_ = 0;
  char line_[PIPE_BUF] = {};  // A pipe that polls as writable has room for so much.
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_OUTPUT_H_
