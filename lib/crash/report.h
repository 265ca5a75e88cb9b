// The text of a report: docs/crashes.md gives the format. All of it runs in a Shelter.

#ifndef SIGWALK_LIB_CRASH_REPORT_H_
#define SIGWALK_LIB_CRASH_REPORT_H_

#include "lib/crash/delivery.h"
#include "lib/crash/shelter.h"
#include "sigwalk/internal/bridge/walk_hook.h"

namespace sigwalk::internal {

struct ReportSettings {
  int descriptor;
  bool has_other_threads;
  WalkHook walk;
};

void write_crash_report(const Shelter& shelter, const ReportSettings& settings,
                        const Delivery& delivery) noexcept;

// False if it could not be written whole.
bool write_thread_report(const Shelter& shelter, const ReportSettings& settings,
                         const Registers& caller) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_REPORT_H_
