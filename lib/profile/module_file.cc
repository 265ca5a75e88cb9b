#include "lib/profile/module_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>
#include <utility>

#include "lib/errors.h"
#include "lib/profile/write_file.h"

namespace sigwalk::internal::profile {
namespace {

// It is in no file, but all processes on a machine have the same.
int open_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const elf = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const int file = elf != nullptr ? memfd_create("vdso", MFD_CLOEXEC) : -1;
  if (file < 0) return -1;
  if (!write_all(file, {reinterpret_cast<const char*>(elf),
                        elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr)})) {
    return file;
  }
  close(file);
  return -1;
}

// A profile may meet more modules than a process may have descriptors, and both the host and the
// writing need some. The kernel gives out the lowest number that is free.
bool can_be_spared(int descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor) < limit.rlim_cur / 2;
}

}  // namespace

int open_regular_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  struct stat status {};
  if (file < 0 || (fstat(file, &status) == 0 && S_ISREG(status.st_mode))) return file;
  close(file);
  return -1;
}

ModuleFile::ModuleFile(std::string path) : path_(std::move(path)) {
  if (is_vdso()) return;
  descriptor_ = open_regular_file(path_);
  if (fstat(descriptor_, &first_seen_) != 0) stat(path_.c_str(), &first_seen_);
  if (descriptor_ >= 0 && !can_be_spared(descriptor_)) close(std::exchange(descriptor_, -1));
}

// A daemon may have closed all its descriptors, and the number may be in other use by now.
bool ModuleFile::is_same_file(int descriptor, struct stat& now) const {
  return fstat(descriptor, &now) == 0 && now.st_dev == first_seen_.st_dev &&
         now.st_ino == first_seen_.st_ino;
}

ModuleFile::~ModuleFile() {
  if (struct stat now{}; is_same_file(descriptor_, now)) close(descriptor_);
}

std::error_code ModuleFile::open_again(int& file) const {
  struct stat now {};
  const bool is_held = is_same_file(descriptor_, now);
  errno = 0;
  if (is_vdso()) {
    file = open_vdso();
  } else {
    file = is_held ? fcntl(descriptor_, F_DUPFD_CLOEXEC, 0) : open_regular_file(path_);
  }
  if (file < 0)
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? last_system_error()
                                                                 : std::error_code();
  const auto version = [](const struct stat& status) {
    return std::tie(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  if (!is_vdso() && (!is_same_file(file, now) || version(now) != version(first_seen_)))
    close(std::exchange(file, -1));
  return {};
}

}  // namespace sigwalk::internal::profile
