#ifndef SIGWALK_LIB_CRASH_ALL_TRACES_H_
#define SIGWALK_LIB_CRASH_ALL_TRACES_H_

#include "sigwalk/internal/bridge/walk_hook.h"

namespace sigwalk::internal {

bool write_all_traces_at(const Registers& caller, int descriptor, WalkHook walk) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_ALL_TRACES_H_
