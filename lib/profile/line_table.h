// The source files and lines of one DWARF unit.

#ifndef SIGWALK_LIB_PROFILE_LINE_TABLE_H_
#define SIGWALK_LIB_PROFILE_LINE_TABLE_H_

#include <cstddef>
#include <cstdint>

#include <elfutils/libdw.h>

#include "lib/profile/location.h"

namespace sigwalk::internal::profile {

// Its answers have only a file and a line, or nothing if those are unknown.
class LineTable {
 public:
  explicit LineTable(Dwarf_Die unit);

  [[nodiscard]] SourceLine at(std::uint64_t address) const;
  [[nodiscard]] SourceLine site_of(Dwarf_Die inlined_call) const;

 private:
  Dwarf_Files* files_ = nullptr;
  Dwarf_Lines* rows_ = nullptr;  // Sorted by address.
  std::size_t row_count_ = 0;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_LINE_TABLE_H_
