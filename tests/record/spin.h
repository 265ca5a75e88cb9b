#ifndef SIGWALK_TESTS_RECORD_SPIN_H_
#define SIGWALK_TESTS_RECORD_SPIN_H_

#include <ctime>

inline long thread_microseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

// Uses that much CPU time, however busy the machine is.
[[gnu::always_inline]] inline void spin(long milliseconds) {
  const long end = thread_microseconds() + 1000 * milliseconds;
  while (thread_microseconds() < end) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
  }
}

#endif  // SIGWALK_TESTS_RECORD_SPIN_H_
