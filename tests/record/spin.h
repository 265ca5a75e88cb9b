/* For C and C++. */

#ifndef SIGWALK_TESTS_RECORD_SPIN_H_
#define SIGWALK_TESTS_RECORD_SPIN_H_

#include <time.h> /* NOLINT(modernize-deprecated-headers) */

static inline long thread_microseconds(void) { /* NOLINT(modernize-redundant-void-arg) */
  struct timespec time = {0, 0};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Uses that much CPU time, however busy the machine is. */
__attribute__((always_inline)) static inline void spin(long milliseconds) {
  const long end = thread_microseconds() + 1000 * milliseconds;
  while (thread_microseconds() < end) {
    for (int i = 0; i < 100000; ++i) __asm__ volatile("");
  }
}

#endif /* SIGWALK_TESTS_RECORD_SPIN_H_ */
