// Finds the file of a module that a sample has described.
//
// The loader's path may lead elsewhere by now, or nowhere: the file may have been replaced or
// deleted, or be a memfd, and the path may be relative. While the process lives, the kernel knows.

#ifndef SIGWALK_TOOLS_RECORD_MODULE_FILES_H_
#define SIGWALK_TOOLS_RECORD_MODULE_FILES_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>

#include "sigwalk/profile.h"
#include "tools/mailbox.h"

namespace sigwalk::tool {

struct PostedModule {
  ModuleHeader header;
  std::string build_id;  // In hexadecimal.
  std::string path;
};

class ModuleFiles {
 public:
  struct File {
    std::string path;  // As the profile knows it.
    std::string build_id;
    bool is_confirmed = false;  // By a process that had it.
    // The profile would look the path up for each frame, which takes most of a sample's time.
    std::unordered_map<std::uint64_t, Profile::Location> locations;
  };

  explicit ModuleFiles(Profile& profile) : profile_(profile) {}

  // It lasts as long as this object.
  File& file_of(const PostedModule& module, const Header& sample);

  Profile::Location locate(File& file, std::uint64_t address);

 private:
  // Empty if the process no longer has the module.
  std::optional<std::string> introduce(const PostedModule& module, pid_t tid);

  Profile& profile_;
  std::map<std::tuple<std::uintptr_t, std::string, std::string>, File, std::less<>> files_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_MODULE_FILES_H_
