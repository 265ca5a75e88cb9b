#include "tools/record/program.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "tools/record/failure.h"

namespace sigwalk::tool {
namespace {

// Bytes that cannot be read are zero.
template <class T>
T read_at(const std::string& path, std::uint64_t offset) {
  T value{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return value;
  if (pread(file, &value, sizeof value, static_cast<off_t>(offset)) < 0) value = {};
  close(file);
  return value;
}

// Empty unless `path` starts with #!.
std::string interpreter_of(const std::string& path) {
  struct Head {
    char bytes[256];
  };
  const auto head = read_at<Head>(path, 0);
  std::string_view line(head.bytes, strnlen(head.bytes, sizeof head.bytes));
  if (line.substr(0, 2) != "#!") return {};
  line.remove_prefix(std::min(line.find_first_not_of(" \t", 2), line.size()));
  return std::string(line.substr(0, line.find_first_of(" \t\n")));
}

// The loader has no interpreter, just as a static program has none. But it is a library too.
bool has_soname(const std::string& path, const Elf64_Phdr& dynamic) {
  for (std::uint64_t at = 0; at < dynamic.p_filesz; at += sizeof(Elf64_Dyn)) {
    const auto tag = read_at<Elf64_Dyn>(path, dynamic.p_offset + at).d_tag;
    if (tag == DT_SONAME || tag == DT_NULL) return tag == DT_SONAME;
  }
  return false;
}

void check_preloadable(std::string path) {
  constexpr int kMaxInterpreters = 4;  // As in the kernel.
  for (int i = 0; i < kMaxInterpreters; ++i) {
    std::string interpreter = interpreter_of(path);
    if (interpreter.empty()) break;
    path = std::move(interpreter);
  }
  if (const char* const obstacle = obstacle_in(path)) {
    throw Failure(path + " " + obstacle + ", so the sampler cannot be preloaded into it");
  }
}

std::string search_path(const std::string& name) {
  const char* const variable = std::getenv("PATH");
  const std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";
  for (std::size_t begin = 0; begin <= folders.size();) {
    const std::size_t end = std::min(folders.find(':', begin), folders.size());
    std::string path(end == begin ? "." : folders.substr(begin, end - begin));
    path += '/' + name;
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0) {
      return path;
    }
    begin = end + 1;
  }
  throw Failure(name + ": command not found", Failure::kNotFound);
}

}  // namespace

const char* obstacle_in(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return nullptr;
  if ((status.st_mode & S_ISUID) != 0) return "is set-uid";
  if ((status.st_mode & S_ISGID) != 0 && (status.st_mode & S_IXGRP) != 0) return "is set-gid";
  if (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  const auto elf = read_at<Elf64_Ehdr>(path, 0);
  if (std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) return nullptr;
  if (elf.e_ident[EI_CLASS] != ELFCLASS64 ||
      elf.e_machine != read_at<Elf64_Ehdr>("/proc/self/exe", 0).e_machine) {
    return "is for another architecture";
  }
  for (std::size_t i = 0; i < elf.e_phnum; ++i) {
    const auto segment = read_at<Elf64_Phdr>(path, elf.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_INTERP) return nullptr;
    if (segment.p_type == PT_DYNAMIC && has_soname(path, segment)) return nullptr;
  }
  return "is statically linked";
}

std::string find_program(const std::string& name) {
  std::string path = name.find('/') != std::string::npos ? name : search_path(name);
  check_preloadable(path);
  return path;
}

}  // namespace sigwalk::tool
