#include "lib/profile/module_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tuple>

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

}  // namespace

int open_regular_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  struct stat status {};
  if (file < 0 || (fstat(file, &status) == 0 && S_ISREG(status.st_mode))) return file;
  close(file);
  return -1;
}

ModuleFile::ModuleFile(const std::string& path)
    : descriptor_(path.rfind("linux-vdso", 0) == 0 ? open_vdso() : open_regular_file(path)) {
  if (descriptor_ >= 0) fstat(descriptor_, &opened_);
}

// A daemon may have closed all its descriptors, and the number may be in other use by now.
bool ModuleFile::is_still_open(struct stat& now) const {
  return descriptor_ >= 0 && fstat(descriptor_, &now) == 0 && now.st_dev == opened_.st_dev &&
         now.st_ino == opened_.st_ino;
}

ModuleFile::~ModuleFile() {
  if (struct stat now{}; is_still_open(now)) close(descriptor_);
}

int ModuleFile::duplicate() const {
  struct stat now {};
  if (!is_still_open(now) ||
      std::tie(now.st_size, now.st_mtim.tv_sec, now.st_mtim.tv_nsec) !=
          std::tie(opened_.st_size, opened_.st_mtim.tv_sec, opened_.st_mtim.tv_nsec)) {
    return -1;
  }
  return fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
}

}  // namespace sigwalk::internal::profile
