// The names of one module's addresses, from its symbols and its debug information.

#ifndef SIGWALK_LIB_PROFILE_MODULE_NAMES_H_
#define SIGWALK_LIB_PROFILE_MODULE_NAMES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lib/profile/location.h"

struct Dwfl;

namespace sigwalk::internal::profile {

class ModuleNames {
 public:
  // It closes the descriptor, which may be -1. A file with another build id than the mapping's is
  // not used. If it is used, it gives the mapping its other facts.
  ModuleNames(int descriptor, Mapping& mapping);
  ModuleNames(const ModuleNames&) = delete;
  ModuleNames& operator=(const ModuleNames&) = delete;
  ~ModuleNames();

  [[nodiscard]] bool has_file() const { return sources_ != nullptr; }

  // See Location::lines. A function without a name is `module+0xoffset`.
  std::vector<SourceLine> describe(std::uint64_t address);

 private:
  struct Sources;

  [[nodiscard]] std::string name_by_offset(std::uint64_t address) const;

  Mapping& mapping_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  std::unique_ptr<Sources> sources_;  // Null if the file cannot be used.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_MODULE_NAMES_H_
