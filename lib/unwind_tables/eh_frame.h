// Turns a module's .eh_frame into rules. It reads only the given segments, and takes
// time and memory in proportion to them, whatever they hold.

#ifndef SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_
#define SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_

#include <cstddef>
#include <vector>

#include "lib/unwind_tables/table_builder.h"
#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct EhFrameSource {
  std::vector<Range> readable;
  Range code;          // A function outside it is damaged.
  Address header = 0;  // .eh_frame_hdr, if there is one.
  Range section;       // .eh_frame, if there is no header.
};

struct ParsedEhFrame {
  PackedRules packed;
  // As in ModuleReport.
  std::size_t functions = 0;
  std::size_t unsupported = 0;
  std::size_t damaged = 0;
};

ParsedEhFrame parse_eh_frame(const EhFrameSource& source);

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_EH_FRAME_H_
