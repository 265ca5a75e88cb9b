#include "lib/profile/split_files.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace sigwalk::internal::profile {

SplitFiles::SplitFiles(std::filesystem::path module, std::filesystem::path debug_file)
    : module_(std::move(module)), debug_file_(std::move(debug_file)) {}

void SplitFiles::open_packages() {
  std::error_code ignored;
  if (debug_file_.extension() == ".debug") debug_file_.replace_extension();
  for (std::filesystem::path path :
       {module_, std::filesystem::canonical(module_, ignored), debug_file_}) {
    if (path.empty() || std::count(neighbours_.begin(), neighbours_.end(), path) != 0) continue;
    neighbours_.push_back(path);
    if (ElfFile file{path += ".dwp"}) packages_.emplace_back(std::move(file));
  }
}

std::unique_ptr<SplitUnit> SplitFiles::find(const Skeleton& skeleton) {
  if (neighbours_.empty()) open_packages();
  for (const DwarfPackage& package : packages_) {
    auto unit = std::make_unique<SplitUnit>(skeleton, package.sections_of(skeleton.id));
    if (unit->root()) return unit;
  }
  const std::filesystem::path name = skeleton.dwo_name;
  for (const std::filesystem::path& neighbour : neighbours_) {
    // An absolute path takes the place of all that is before it.
    const std::filesystem::path folder = neighbour.parent_path();
    for (const std::filesystem::path& path :
         {folder / skeleton.compile_folder / name, folder / name, folder / name.filename()}) {
      ElfFile file(path);
      const DwarfSections sections = read_dwarf_sections(file, ".dwo");
      auto unit = std::make_unique<SplitUnit>(skeleton, sections, std::move(file));
      if (unit->root()) return unit;
    }
  }
  return nullptr;
}

}  // namespace sigwalk::internal::profile
