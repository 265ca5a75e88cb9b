#include <algorithm>
#include <cerrno>
#include <iterator>
#include <new>

#include "lib/c_api/conversions.h"
#include "lib/crash/all_traces.h"
#include "sigwalk/crash_handler.h"

struct sigwalk_alternate_stack {  // NOLINT(readability-identifier-naming)
  sigwalk::AlternateStack stack;
};

using namespace sigwalk::internal;

int(sigwalk_install_crash_handler)(const sigwalk_crash_options* options) {
  using Given = sigwalk_crash_options;
  if (lacks_size(options)) return EINVAL;
  sigwalk::CrashOptions converted;
  converted.descriptor = field_or(options, &Given::descriptor, converted.descriptor);
  converted.stop_other_threads = field_or(options, &Given::crashed_thread_only) == 0;
  if (has_field(options, &Given::signals)) {
    const auto& signals = options->signals;
    if (std::any_of(std::begin(signals), std::end(signals), [](int one) { return one != 0; }))
      std::copy(std::begin(signals), std::end(signals), converted.signals.begin());
  }
  return to_c(sigwalk::install_crash_handler(converted));
}

[[gnu::noinline]] bool(sigwalk_write_all_traces)(int descriptor) {
  return write_all_traces_at(callers_registers(), descriptor, walk_for_library);
}

sigwalk_alternate_stack* sigwalk_alternate_stack_create() {
  auto* const made = new (std::nothrow) sigwalk_alternate_stack;
  if (made == nullptr || made->stack) return made;
  delete made;
  return nullptr;
}

void sigwalk_alternate_stack_destroy(sigwalk_alternate_stack* stack) { delete stack; }
