#include "lib/crash/output.h"

#include <poll.h>

#include <cerrno>

#include "lib/os/signals.h"
#include "lib/os/text.h"

namespace sigwalk::internal {
namespace {

// O_NONBLOCK would change the descriptor for all who share it. If another writer takes the room
// first, the shelter's watchdog ends the write.
bool becomes_writable(int descriptor) {
  pollfd wanted{descriptor, POLLOUT, 0};
  timespec patience{2, 0};
  return arch::system_call(SYS_ppoll, address_of(&wanted), 1, address_of(&patience)) != 0;
}

}  // namespace

Output& Output::character(char c) noexcept {
  if (size_ == sizeof line_) flush();
  line_[size_++] = c;
  return *this;
}

Output& Output::text(std::string_view text) noexcept {
  for (const char c : text) character(c);
  return *this;
}

Output& Output::number(std::uint64_t value, unsigned base) noexcept {
  char digits[24];
  return text(Text(digits, sizeof digits).number(value, base).view());
}

Output& Output::escaped(std::string_view text, char delimiter) noexcept {
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte < 0x7f && c != '\\' && c != delimiter) {
      character(c);
    } else {
      this->text("\\x").number(byte / 16, 16).number(byte % 16, 16);
    }
  }
  return *this;
}

void Output::end_line() noexcept { character('\n').flush(); }

void Output::flush() noexcept {
  constexpr int kMaxFruitlessTries = 100;
  for (std::size_t done = 0, fruitless = 0; ok_ && done < size_;) {
    ok_ = becomes_writable(descriptor_);
    const long written = ok_ ? write_without_signal(descriptor_, line_ + done, size_ - done) : 0;
    if (written > 0) {
      done += static_cast<std::size_t>(written);
    } else {
      ok_ = (written == -EINTR || written == -EAGAIN) && ++fruitless < kMaxFruitlessTries;
    }
  }
  if (ok_) shelter_.note_progress();
  size_ = 0;
}

}  // namespace sigwalk::internal
