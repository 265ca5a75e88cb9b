// Clocks, which a signal handler may read.

#ifndef SIGWALK_LIB_OS_CLOCK_H_
#define SIGWALK_LIB_OS_CLOCK_H_

#include <sys/syscall.h>
#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <ctime>

#include "sigwalk/internal/arch/arch.h"

namespace sigwalk::internal {

using std::chrono::nanoseconds;

constexpr timespec to_timespec(nanoseconds time) {
  return {time.count() / 1'000'000'000, time.count() % 1'000'000'000};
}

constexpr nanoseconds from_timespec(timespec time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// 0 if the clock's thread is gone.
inline nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  arch::system_call(SYS_clock_gettime, static_cast<Address>(clock), address_of(&time));
  return from_timespec(time);
}

// Usually with no system call. steady_clock::now() reads the same clock, but a shared libstdc++
// binds its call lazily, which takes more stack than a handler has.
inline nanoseconds now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return from_timespec(time);
}

inline auto steady_now() { return std::chrono::steady_clock::time_point(now()); }

// As pthread_getcpuclockid makes it, which needs a pthread_t.
constexpr clockid_t cpu_clock_of(pid_t tid) {
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | 6);
}

// A timer that sends `signal` to one thread, with `value`. Returns the kernel's id, or -errno.
inline long create_thread_timer(clockid_t clock, pid_t tid, int signal, int value = 0) {
  // libc's sigevent has no public name for the thread.
  struct {
    sigval value;
    int signal;
    int notify;
    int tid[12];
  } event{{}, signal, SIGEV_THREAD_ID, {tid}};
  static_assert(sizeof event == sizeof(sigevent));
  event.value.sival_int = value;
  int id = -1;
  const long result = arch::system_call(SYS_timer_create, static_cast<Address>(clock),
                                        address_of(&event), address_of(&id));
  return result == 0 ? id : result;
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_CLOCK_H_
