// The unwind tables that the cases share.

#ifndef SIGWALK_BENCH_HARNESS_TABLES_H_
#define SIGWALK_BENCH_HARNESS_TABLES_H_

#include <system_error>

#include <sigwalk/unwind_tables.h>

namespace sigwalk::bench {

inline UnwindTables tables;

inline void refresh_tables() {
  if (const auto error = tables.refresh().error) throw std::system_error(error, "refresh");
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_TABLES_H_
