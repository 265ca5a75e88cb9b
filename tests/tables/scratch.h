// Files and other programs.

#ifndef SIGWALK_TESTS_TABLES_SCRATCH_H_
#define SIGWALK_TESTS_TABLES_SCRATCH_H_

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "tests/support/scenario.h"

namespace sigwalk::test {

inline std::string rest_of(int descriptor) {
  std::string text;
  char block[4096];
  for (ssize_t size; (size = read(descriptor, block, sizeof block)) > 0;) {
    text.append(block, static_cast<std::size_t>(size));
  }
  return text;
}

inline std::string output_of(const std::string& command) {
  std::FILE* const pipe = popen(command.c_str(), "r");
  CHECK(pipe != nullptr);
  std::string text = rest_of(fileno(pipe));
  CHECK_THAT(pclose(pipe), ==, 0);
  return text;
}

// The name by which a child process can open it.
inline std::string name_of(int descriptor) { return "/dev/fd/" + std::to_string(descriptor); }

// A file in a folder of its own, both removed with this.
class ScratchFile {
 public:
  explicit ScratchFile(const char* name) {
    const char* const parent = std::getenv("TMPDIR");
    folder_ = std::string(parent != nullptr ? parent : "/tmp") + "/sigwalk-XXXXXX";
    CHECK(mkdtemp(folder_.data()) != nullptr);
    path_ = folder_ + '/' + name;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    unlink(path());
    rmdir(folder_.c_str());
  }

  [[nodiscard]] const char* path() const { return path_.c_str(); }

  void copy_from(const char* original) const {
    const int from = open(original, O_RDONLY);
    const int to = creat(path(), 0700);
    const std::string bytes = rest_of(from);
    CHECK(write(to, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
    close(from);
    close(to);
  }

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_TABLES_SCRATCH_H_
