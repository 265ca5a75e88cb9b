// Formats text onto a file descriptor, from a signal handler.

#ifndef SIGWALK_INTERNAL_OS_TEXT_WRITER_H_
#define SIGWALK_INTERNAL_OS_TEXT_WRITER_H_

#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::os {

class TextWriter {
 public:
  explicit TextWriter(int descriptor) noexcept : descriptor_(descriptor) {}

  void character(char c) noexcept {
    if (size_ == sizeof buffer_) flush();
    buffer_[size_++] = c;
  }

  void text(const char* text) noexcept {
    for (; *text != '\0'; ++text) character(*text);
  }

  void number(Address value, Address base) noexcept {
    Address scale = 1;
    while (value / scale >= base) scale *= base;
    for (; scale != 0; scale /= base) character("0123456789abcdef"[value / scale % base]);
  }

  // False if any write so far has failed.
  [[gnu::noinline]] bool flush() noexcept {
    for (std::size_t done = 0; done < size_ && ok_;) {
      const long written = arch::system_call(SYS_write, static_cast<Address>(descriptor_),
                                             address_of(buffer_ + done), size_ - done);
      if (written > 0) done += static_cast<std::size_t>(written);
      ok_ = written > 0 || written == -EINTR;
    }
    size_ = 0;
    return ok_;
  }

 private:
  int descriptor_;
  bool ok_ = true;
  std::size_t size_ = 0;
  char buffer_[256];
};

}  // namespace sigwalk::internal::os
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_OS_TEXT_WRITER_H_
