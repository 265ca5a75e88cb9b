// Tables that are never refreshed, with which a walk is one by `exact`.

#ifndef SIGWALK_LIB_UNWIND_TABLES_EMPTY_TABLES_H_
#define SIGWALK_LIB_UNWIND_TABLES_EMPTY_TABLES_H_

#include "sigwalk/unwind_tables.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Async-signal-safe, and valid during exit too.
const UnwindTables& empty_tables();

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_EMPTY_TABLES_H_
