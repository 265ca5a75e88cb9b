#include "lib/profile/locations.h"

#include <utility>

#include "lib/profile/interner.h"
#include "lib/profile/module_names.h"
#include "lib/profile/roomy_stack.h"

namespace sigwalk::internal::profile {

Locations::Module::Module(std::string_view path, std::string_view build_id)
    : mapping{std::string(path), std::string(build_id)}, file(mapping.path) {}

// If memory runs out halfway through any of these three, what is left over is merely unused.

std::size_t Locations::add_module(std::string_view path, std::string_view build_id,
                                  const char* other_path) {
  auto entry = mapping_ids_.find(std::tuple(path, build_id));
  if (entry == mapping_ids_.end()) {
    modules_.emplace_back(path, build_id);
    entry =
        mapping_ids_.emplace(std::tuple<std::string, std::string>(path, build_id), modules_.size())
            .first;
  }
  std::optional<ModuleFile>& other_file = modules_[entry->second - 1].other_file;
  if (other_path != nullptr && !other_file) other_file.emplace(other_path);
  return entry->second;
}

Profile::Location Locations::at(std::size_t mapping_id, std::uint64_t address) {
  Module& module = modules_[mapping_id - 1];
  const auto known = module.by_address.find(address);
  if (known != module.by_address.end()) return known->second;
  make_room(module.unnamed);
  const Profile::Location location = append({mapping_id, address, {}});
  module.unnamed.push_back(&locations_.back());
  has_unnamed_ = true;
  module.by_address.emplace(address, location);
  return location;
}

Profile::Location Locations::named(std::string_view function, std::string_view file, int line) {
  if (function.empty()) function = "[unknown]";
  const auto known = by_name_.find(std::tuple(line, function, file));
  if (known != by_name_.end()) return known->second;
  const Profile::Location location =
      append({0, 0, {{std::string(function), {}, std::string(file), line}}});
  by_name_.emplace(std::tuple<int, std::string, std::string>(line, function, file), location);
  return location;
}

Profile::Location Locations::append(Location location) {
  locations_.push_back(std::move(location));
  return static_cast<Profile::Location>(locations_.size() - 1);
}

std::error_code Locations::name_all() {
  if (!has_unnamed_) return {};
  return run_on_roomy_stack([this] {
    for (Module& module : modules_) {
      if (const std::error_code error = name_those_of(module)) return error;
    }
    has_unnamed_ = false;
    return std::error_code();
  });
}

std::error_code Locations::name_those_of(Module& module) {
  if (module.unnamed.empty()) return {};
  std::optional<ModuleNames> names;
  for (const ModuleFile* file : {&module.file, module.other_file ? &*module.other_file : nullptr}) {
    if (file == nullptr || (names && names->has_file())) break;
    int descriptor = -1;
    if (const std::error_code error = file->open_again(descriptor)) return error;
    names.emplace(descriptor, module.mapping);
  }
  for (; !module.unnamed.empty(); module.unnamed.pop_back()) {
    module.unnamed.back()->lines = names->describe(module.unnamed.back()->address);
  }
  return {};
}

}  // namespace sigwalk::internal::profile
