#include "lib/profile/write_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "lib/errors.h"
#include "lib/os/signals.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

std::error_code error_unless(bool succeeded) {
  return succeeded ? std::error_code() : last_system_error();
}

// Closes the file. A file system may report a failed write only then.
std::error_code finish(int file, std::error_code error) {
  const std::error_code closing = error_unless(close(file) == 0);
  return error ? error : closing;
}

// A reader sees the old file or the new one, even if the process or the machine dies meanwhile.
std::error_code write_and_rename(const std::filesystem::path& path, std::string_view bytes,
                                 const struct stat* earlier) {
  std::filesystem::path temporary;
  int file = -1;
  // mkstemp would ignore the umask, and reading that means changing it for all threads.
  for (int attempt = 0; file < 0; ++attempt) {
    temporary = path.parent_path() / formatted(".sigwalk-%d-%d", getpid(), attempt);
    file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                earlier != nullptr ? 0600 : 0666);
    if (file < 0 && errno != EEXIST) return last_system_error();
  }
  std::error_code error;
  if (earlier != nullptr) {
    error = error_unless(fchown(file, earlier->st_uid, earlier->st_gid) == 0 &&
                         fchmod(file, earlier->st_mode & 0777) == 0);
  }
  if (!error) error = write_all(file, bytes);
  if (!error) error = error_unless(fsync(file) == 0);
  error = finish(file, error);
  if (!error) error = error_unless(std::rename(temporary.c_str(), path.c_str()) == 0);
  if (error) unlink(temporary.c_str());
  return error;
}

// Nothing is overwritten until there is known to be room for all of it.
std::error_code overwrite(int file, std::string_view bytes, off_t earlier_size) {
  const auto size = static_cast<off_t>(bytes.size());
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) {
    return std::make_error_code(std::errc::file_too_large);
  }
  if (const int error = size != 0 ? posix_fallocate(file, 0, size) : 0) {
    // It may have made the file longer before it failed.
    if (ftruncate(file, earlier_size) != 0) return last_system_error();
    return {error, std::generic_category()};
  }
  const std::error_code error = write_all(file, bytes);
  return error ? error : error_unless(ftruncate(file, size) == 0);
}

// Where a chain of symbolic links ends, whether or not there is a file. Empty if it leads through
// /proc to a descriptor, as /dev/stdout does.
std::optional<std::filesystem::path> destination_of(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in the kernel.
  std::error_code is_no_link;
  for (int links = 0; links < kMaxLinks; ++links) {
    const std::filesystem::path target = read_symlink(path, is_no_link);
    if (is_no_link) break;
    struct statfs folder {};
    if (statfs(path.parent_path().c_str(), &folder) == 0 && folder.f_type == PROC_SUPER_MAGIC)
      return std::nullopt;
    path = path.parent_path() / target;
  }
  return path;
}

std::error_code replace_open_file(int file, const std::filesystem::path& path,
                                  std::string_view bytes) {
  struct stat earlier {};
  if (fstat(file, &earlier) != 0) return last_system_error();
  if (!S_ISREG(earlier.st_mode)) return write_all(file, bytes);
  // A new file cannot stand in for one that has another name too. Nor can it where the folder is
  // read-only, the owner is someone else, or the file is mounted by itself.
  if (earlier.st_nlink == 1) {
    const std::error_code error = write_and_rename(path, bytes, &earlier);
    const int cause = error.value();
    if (cause != EACCES && cause != EROFS && cause != EPERM && cause != EINVAL && cause != EBUSY) {
      return error;
    }
  }
  return overwrite(file, bytes, earlier.st_size);
}

}  // namespace

std::error_code write_all(int descriptor, std::string_view bytes) {
  const std::uint64_t mask = change_mask(SIG_BLOCK, signal_bit(SIGPIPE) | signal_bit(SIGXFSZ));
  long result = 0;
  while (!bytes.empty() && (result >= 0 || result == -EINTR)) {
    result = write_without_signal(descriptor, bytes.data(), bytes.size());
    if (result > 0) bytes.remove_prefix(static_cast<std::size_t>(result));
  }
  change_mask(SIG_SETMASK, mask);
  return {bytes.empty() ? 0 : static_cast<int>(-result), std::generic_category()};
}

std::error_code replace_file(const std::string& path, std::string_view bytes) {
  const std::optional<std::filesystem::path> destination = destination_of(path);
  // Opening it shows that it may be written, which a rename would not ask. A descriptor is a stream
  // that others write to as well, even if there is a file behind it.
  const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (destination ? 0 : O_APPEND);
  const auto file = static_cast<int>(TEMP_FAILURE_RETRY(open(path.c_str(), flags)));
  if (file < 0) {
    return errno == ENOENT && destination ? write_and_rename(*destination, bytes, nullptr)
                                          : last_system_error();
  }
  const auto replace = [&] { return replace_open_file(file, *destination, bytes); };
  return finish(file, destination ? attempt(replace) : write_all(file, bytes));
}

}  // namespace sigwalk::internal::profile
