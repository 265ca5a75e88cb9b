// Holds on to a module's file from its first frame until names are wanted. Meanwhile the path may
// come to lead to another file, or to none.

#ifndef SIGWALK_LIB_PROFILE_MODULE_FILE_H_
#define SIGWALK_LIB_PROFILE_MODULE_FILE_H_

#include <sys/stat.h>

#include <string>

namespace sigwalk::internal::profile {

class ModuleFile {
 public:
  explicit ModuleFile(const std::string& path);
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;
  ~ModuleFile();

  // A descriptor for the caller to close. -1 if there is no file, or it has been overwritten.
  [[nodiscard]] int duplicate() const;

 private:
  bool is_still_open(struct stat& now) const;

  int descriptor_;
  struct stat opened_ {};
};

// Anything may be at the path, and opening a FIFO or a terminal must do no harm. Returns -1 unless
// it is a regular file.
int open_regular_file(const std::string& path);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_MODULE_FILE_H_
