/* sigwalk's version, for C and C++. The builds and the command read it from here. */

#ifndef SIGWALK_VERSION_H_
#define SIGWALK_VERSION_H_

/* Of these headers. */
#define SIGWALK_VERSION_MAJOR 0
#define SIGWALK_VERSION_MINOR 2
#define SIGWALK_VERSION_PATCH 0

#define SIGWALK_INTERNAL_QUOTE(major, minor, patch) #major "." #minor "." #patch
#define SIGWALK_INTERNAL_DOTTED(major, minor, patch) SIGWALK_INTERNAL_QUOTE(major, minor, patch)

/* Such as "0.2.0". */
#define SIGWALK_VERSION_STRING \
  SIGWALK_INTERNAL_DOTTED(SIGWALK_VERSION_MAJOR, SIGWALK_VERSION_MINOR, SIGWALK_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The SIGWALK_VERSION_STRING of the compiled library that the program runs with, which may be
 * newer than the headers. Async-signal-safe. */
const char* sigwalk_version(void); /* NOLINT(modernize-redundant-void-arg) */

/* The revision of the ABI that these headers need: see docs/building.md. */
#define SIGWALK_INTERNAL_ABI sigwalk_needs_library_abi_1_0
extern const char SIGWALK_INTERNAL_ABI;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* Makes the calling code refer to that variable. A variable is never bound lazily, so with an
 * older library the program fails to link or to load, and the message names the revision. */
#define SIGWALK_INTERNAL_REQUIRE_ABI() __asm__ __volatile__("" : : "r"(&SIGWALK_INTERNAL_ABI))

#endif /* SIGWALK_VERSION_H_ */
