// The names of one module's addresses, from its symbols and its debug information.

#ifndef SIGWALK_LIB_PROFILE_MODULE_NAMES_H_
#define SIGWALK_LIB_PROFILE_MODULE_NAMES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/profile/debug_info.h"
#include "lib/profile/location.h"

struct Dwfl;
struct Dwfl_Module;

namespace sigwalk::internal::profile {

class ModuleNames {
 public:
  // It closes the descriptor, which may be -1. A file with another build id than the mapping's is
  // not used. If it is used, it gives the mapping its other facts.
  ModuleNames(int descriptor, Mapping& mapping);

  [[nodiscard]] bool has_file() const { return file_ != nullptr; }

  // See Location::lines. A function without a name is `module+0xoffset`.
  std::vector<SourceLine> describe(std::uint64_t address);

 private:
  struct Symbol {
    std::uint64_t low;
    std::uint64_t high;
    std::string_view name;
  };

  void find_code_segment();
  void read_symbols();
  [[nodiscard]] std::string symbol_at(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t function_start(std::uint64_t address) const;

  Mapping& mapping_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* file_ = nullptr;  // Null if it cannot be used.
  std::vector<Symbol> symbols_;  // Sorted.
  DebugInfo debug_info_{nullptr};
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_MODULE_NAMES_H_
