// Numbers a profile's distinct frames, and names them once that is asked for.

#ifndef SIGWALK_LIB_PROFILE_LOCATIONS_H_
#define SIGWALK_LIB_PROFILE_LOCATIONS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "lib/profile/location.h"
#include "lib/profile/module_file.h"
#include "sigwalk/profile.h"

namespace sigwalk::internal::profile {

class Locations {
 public:
  // Returns its mapping id. `other_path` is a second way to the file, or null.
  std::size_t add_module(std::string_view path, std::string_view build_id,
                         const char* other_path = nullptr);

  Profile::Location at(std::size_t mapping_id, std::uint64_t address);
  Profile::Location named(std::string_view function, std::string_view file = {}, int line = 0);
  Profile::Location unknown() { return named("[unknown]"); }

  // Gives every location its lines, and every mapping its facts. Debug information may be far
  // larger than the host, so each module's is let go before the next is read.
  std::error_code name_all();

  [[nodiscard]] bool has(Profile::Location location) const {
    return static_cast<std::size_t>(location) < locations_.size();
  }
  [[nodiscard]] std::size_t size() const { return locations_.size(); }
  const Location& operator[](std::size_t index) const { return locations_[index]; }

  [[nodiscard]] std::size_t mapping_count() const { return modules_.size(); }
  [[nodiscard]] const Mapping& mapping(std::size_t id) const { return modules_[id - 1].mapping; }

 private:
  struct Module {
    Module(std::string_view path, std::string_view build_id);

    Mapping mapping;
    ModuleFile file;
    std::optional<ModuleFile> other_file;
    std::unordered_map<std::uint64_t, Profile::Location> by_address;
    std::vector<Location*> unnamed;
  };

  Profile::Location append(Location location);
  static std::error_code name_those_of(Module& module);

  // Their elements never move.
  std::deque<Module> modules_;
  std::deque<Location> locations_;
  std::map<std::tuple<std::string, std::string>, std::size_t, std::less<>> mapping_ids_;
  std::map<std::tuple<int, std::string, std::string>, Profile::Location, std::less<>> by_name_;
  bool has_unnamed_ = false;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_LOCATIONS_H_
