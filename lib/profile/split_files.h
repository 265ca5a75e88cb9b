// Finds the .dwp or .dwo file that holds a skeleton's unit.

#ifndef SIGWALK_LIB_PROFILE_SPLIT_FILES_H_
#define SIGWALK_LIB_PROFILE_SPLIT_FILES_H_

#include <filesystem>
#include <memory>
#include <vector>

#include "lib/profile/dwarf_package.h"
#include "lib/profile/split_unit.h"

namespace sigwalk::internal::profile {

class SplitFiles {
 public:
  // `debug_file` is empty if the skeletons are in the module itself.
  SplitFiles(std::filesystem::path module, std::filesystem::path debug_file);

  // Null, or a unit that has a root. It must not outlive this object.
  std::unique_ptr<SplitUnit> find(const Skeleton& skeleton);

 private:
  void open_packages();

  std::filesystem::path module_;
  std::filesystem::path debug_file_;
  // Most modules have no skeleton, so these two wait for the first.
  std::vector<std::filesystem::path> neighbours_;  // The files that others may lie beside.
  std::vector<DwarfPackage> packages_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SPLIT_FILES_H_
