#ifndef SIGWALK_LIB_CRASH_SIGNAL_TEXT_H_
#define SIGWALK_LIB_CRASH_SIGNAL_TEXT_H_

#include "lib/crash/delivery.h"
#include "lib/crash/output.h"

namespace sigwalk::internal {

// Such as "SIGSEGV (SEGV_MAPERR: address not mapped) at 0x10".
void describe_signal(const Delivery& delivery, Output& out) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_SIGNAL_TEXT_H_
