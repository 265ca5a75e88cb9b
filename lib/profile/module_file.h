// Holds on to a module's file from its first frame until names are wanted. Meanwhile the path may
// come to lead to another file, or to none.

#ifndef SIGWALK_LIB_PROFILE_MODULE_FILE_H_
#define SIGWALK_LIB_PROFILE_MODULE_FILE_H_

#include <sys/stat.h>

#include <string>
#include <system_error>

namespace sigwalk::internal::profile {

class ModuleFile {
 public:
  explicit ModuleFile(std::string path);
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;
  ~ModuleFile();

  // `file` is for the caller to close, or -1 if the file is gone or has been overwritten. An error
  // is a shortage that may pass.
  std::error_code open_again(int& file) const;

 private:
  [[nodiscard]] bool is_vdso() const { return path_.rfind("linux-vdso", 0) == 0; }
  bool is_same_file(int descriptor, struct stat& now) const;

  std::string path_;
  int descriptor_ = -1;
  struct stat first_seen_ {};
};

// Anything may be at the path, and opening a FIFO or a terminal must do no harm. Returns -1 unless
// it is a regular file.
int open_regular_file(const std::string& path);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_MODULE_FILE_H_
