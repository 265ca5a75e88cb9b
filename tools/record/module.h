// A program or library in which samples fell, and the names of its addresses.

#ifndef SIGWALK_TOOLS_RECORD_MODULE_H_
#define SIGWALK_TOOLS_RECORD_MODULE_H_

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/record/debug_info.h"
#include "tools/record/profile.h"

struct Dwfl;
struct Dwfl_Module;

namespace sigwalk::tool {

class Module {
 public:
  // Opens the file at once, since the command may delete it, but reads little.
  // A file with another build id is not used.
  Module(std::string path, std::string_view build_id);

  [[nodiscard]] const Mapping& mapping() const { return mapping_; }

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

  Mapping mapping_;
  struct stat opened_ {};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* file_ = nullptr;            // Null if it cannot be used.
  std::vector<Symbol> symbols_;            // Sorted.
  std::unique_ptr<DebugInfo> debug_info_;  // Null until symbols_ has been read.
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_MODULE_H_
