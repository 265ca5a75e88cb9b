// Reads all of a module's .eh_frame into a table. It takes time and memory in proportion to the
// module, whatever that holds.

#ifndef SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_
#define SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_

#include <cstddef>

#include "lib/unwind_tables/table_builder.h"
#include "sigwalk/internal/modules/module_bytes.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct ParsedEhFrame {
  PackedRules packed;
  // As in ModuleReport.
  std::size_t functions = 0;
  std::size_t unsupported = 0;
  std::size_t damaged = 0;
};

ParsedEhFrame parse_eh_frame(ModuleBytes& bytes);

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_
