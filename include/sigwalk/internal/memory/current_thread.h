// Defines current_thread(), with the kind of TLS that suits this build.

#ifndef SIGWALK_INTERNAL_MEMORY_CURRENT_THREAD_H_
#define SIGWALK_INTERNAL_MEMORY_CURRENT_THREAD_H_

#include "sigwalk/internal/config.h"

#if SIGWALK_STATIC_TLS
#include "sigwalk/internal/memory/static_tls.h"
#else
#include "sigwalk/internal/memory/table_tls.h"
#endif

#endif  // SIGWALK_INTERNAL_MEMORY_CURRENT_THREAD_H_
