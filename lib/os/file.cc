#include "lib/os/file.h"

#include <cstring>

namespace sigwalk::internal {

std::uint64_t File::inode() const noexcept {
  struct stat status {};
  call(SYS_fstat, address_of(&status));
  return status.st_ino;
}

void File::for_each_line(char* room, std::size_t size,
                         Callback<bool(std::string_view)> visit) const noexcept {
  std::size_t kept = 0;
  bool is_too_long = false;
  while (const std::size_t count = call(SYS_read, address_of(room + kept), size - kept)) {
    const std::size_t end = kept + count;
    std::size_t start = 0;
    for (std::size_t i = kept; i < end; ++i) {
      if (room[i] != '\n') continue;
      room[i] = '\0';
      if (!is_too_long && !visit({room + start, i - start})) return;
      is_too_long = false;
      start = i + 1;
    }
    is_too_long = is_too_long || end - start == size;
    kept = is_too_long ? 0 : end - start;
    std::memmove(room, room + start, kept);
  }
}

}  // namespace sigwalk::internal
