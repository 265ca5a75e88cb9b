// libdw takes 150 KiB of stack for one table of lines, and recurses through DWARF. A profile may be
// written from a fiber, or a thread with less than that.

#ifndef SIGWALK_LIB_PROFILE_ROOMY_STACK_H_
#define SIGWALK_LIB_PROFILE_ROOMY_STACK_H_

#include <system_error>

#include "sigwalk/internal/callback.h"

namespace sigwalk::internal::profile {

// Waits while a new thread runs `work`. Switching this thread's stack instead would mislead a
// collector that stops it and scans from its stack pointer.
std::error_code run_on_roomy_stack(Callback<std::error_code()> work);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_ROOMY_STACK_H_
