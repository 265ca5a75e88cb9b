// What the threads of one module share, or of all modules that are built with
// SIGWALK_SHARED_STATE.

#ifndef SIGWALK_INTERNAL_MEMORY_MODULE_STATE_H_
#define SIGWALK_INTERNAL_MEMORY_MODULE_STATE_H_

#include <atomic>
#include <cstdint>

#include "sigwalk/internal/config.h"
#include "sigwalk/types.h"

namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_STATE_SCOPE {

// Counts calls to forget(). Its increment releases the caller's change to the
// mappings, and a walk on any thread acquires it before trusting a bitmap.
SIGWALK_INTERNAL_STATE inline std::atomic<std::uint64_t> forget_epoch{0};

// Relaxed: it publishes nothing else, and either probe is right at any time.
SIGWALK_INTERNAL_STATE inline std::atomic<Probe> chosen_probe{Probe::process_vm_readv};

}  // namespace SIGWALK_INTERNAL_STATE_SCOPE
}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_MEMORY_MODULE_STATE_H_
