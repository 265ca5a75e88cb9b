#include "lib/crash/all_traces.h"

#include <cerrno>

#include "lib/crash/pending_crash.h"
#include "lib/crash/report.h"
#include "lib/crash/shelter.h"
#include "lib/crash/turn.h"
#include "lib/os/signals.h"
#include "lib/process/cancellation.h"
#include "sigwalk/crash_handler.h"

namespace sigwalk::internal {
namespace {

bool write_in_turn(const Registers& caller, int descriptor, WalkHook walk) {
  const int saved_errno = errno;
  // Signals stay open during the wait, so that the report which has the turn can stop this thread.
  report_turn.wait_for_others();
  pending_crash.wait_unless_mine();  // Or a loop of these calls would keep the turn from a crash.
  const std::uint64_t mask = change_mask(SIG_SETMASK, kAllSignals);
  bool is_whole = false;
  if (report_turn.take([] {})) {
    Shelter::enter(Shelter::Fate::goes_on, mask, [&](const Shelter& shelter) {
      is_whole = write_thread_report(shelter, {descriptor, true, walk}, caller);
    });
    report_turn.release();
  }
  change_mask(SIG_SETMASK, mask);
  errno = saved_errno;
  return is_whole;
}

}  // namespace

[[gnu::noinline]] bool write_all_traces_from(int descriptor, WalkHook walk) noexcept {
  return write_all_traces_at(callers_registers(), descriptor, walk);
}

bool write_all_traces_at(const Registers& caller, int descriptor, WalkHook walk) noexcept {
  bool is_whole = false;
  with_cancellation_put_off([&] { is_whole = write_in_turn(caller, descriptor, walk); });
  return is_whole;
}

}  // namespace sigwalk::internal
