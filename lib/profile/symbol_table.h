// Which symbol an address belongs to.

#ifndef SIGWALK_LIB_PROFILE_SYMBOL_TABLE_H_
#define SIGWALK_LIB_PROFILE_SYMBOL_TABLE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include <elfutils/libdwfl.h>

#include "lib/profile/elf_file.h"
#include "lib/profile/function_starts.h"

namespace sigwalk::internal::profile {

// libdw finds the symbols: in the module, its debug file, its MiniDebugInfo or its dynamic segment.
// But its lookup is linear, and settles for the nearest symbol that has no size, however far.
class SymbolTable {
 public:
  // `module` and `starts` must outlive it.
  SymbolTable(Dwfl_Module* module, const ElfFile& file, const FunctionStarts& starts);

  [[nodiscard]] std::string_view name_at(std::uint64_t address) const;  // Empty if there is none.

 private:
  // From the weakest claim on an address to the strongest.
  enum class Kind { local_label, global_label, unsized_function, sized };

  struct Symbol {
    std::uint64_t low;
    std::uint64_t high;  // Without a size, the end of its section.
    std::string_view name;
    Kind kind;
  };

  void read(Dwfl_Module* module, const ElfFile& file);
  void drop_inner_labels();
  [[nodiscard]] bool is_label_in(const Symbol& function, const Symbol& next) const;
  [[nodiscard]] bool reaches(const Symbol& symbol, std::uint64_t address) const;

  const FunctionStarts& starts_;
  std::vector<Symbol> symbols_;  // Sorted.
  bool is_stripped_ = true;      // Of its local symbols.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SYMBOL_TABLE_H_
