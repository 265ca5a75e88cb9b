// Reads files from a signal handler. libc's functions would set errno, and are cancellation points.

#ifndef SIGWALK_LIB_OS_FILE_H_
#define SIGWALK_LIB_OS_FILE_H_

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// If it could not be opened, every read fails.
class File {
 public:
  // Anything may be at the path by now, and opening a FIFO or a terminal must do no harm.
  explicit File(const char* path) noexcept
      : descriptor_(arch::system_call(SYS_openat, static_cast<Address>(AT_FDCWD), address_of(path),
                                      O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (is_open()) call(SYS_close);
  }

  [[nodiscard]] bool is_open() const noexcept { return descriptor_ >= 0; }
  [[nodiscard]] bool is_out_of_descriptors() const noexcept { return descriptor_ == -EMFILE; }

  // These return the bytes that were read, which is 0 at the end and after an error.
  std::size_t read_at(std::uint64_t offset, void* to, std::size_t size) const noexcept {
    return call(SYS_pread64, address_of(to), size, offset);
  }
  std::size_t read_entries(void* to, std::size_t size) const noexcept {
    return call(SYS_getdents64, address_of(to), size);
  }

  // 0 if it is not known.
  [[nodiscard]] std::uint64_t inode() const noexcept;

  // Calls `visit` until it returns false. A line that does not fit into `room` is left out. Each
  // line is followed by a terminator.
  void for_each_line(char* room, std::size_t size,
                     Callback<bool(std::string_view)> visit) const noexcept;

 private:
  // NOLINTNEXTLINE(modernize-use-nodiscard): close() has no result.
  std::size_t call(long number, Address a = 0, Address b = 0, Address c = 0) const noexcept {
    const long result = arch::system_call(number, static_cast<Address>(descriptor_), a, b, c);
    return result > 0 ? static_cast<std::size_t>(result) : 0;
  }

  long descriptor_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_FILE_H_
