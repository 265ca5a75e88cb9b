// The header-only core of sigwalk. There is nothing to link.

#ifndef SIGWALK_SIGWALK_H_
#define SIGWALK_SIGWALK_H_

#include "sigwalk/memory.h"              // IWYU pragma: export
#include "sigwalk/stack_registration.h"  // IWYU pragma: export
#include "sigwalk/types.h"               // IWYU pragma: export
#include "sigwalk/unwind.h"              // IWYU pragma: export
#include "sigwalk/version.h"             // IWYU pragma: export

#endif  // SIGWALK_SIGWALK_H_
