// The kernel objects that send one thread its signals.

#ifndef SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_
#define SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <system_error>

#include "sigwalk/sampler.h"

namespace sigwalk::internal {

// Of the calling thread.
bool has_seccomp_filter();

// Each timer counts against RLIMIT_SIGPENDING, and so do the host's timers and queued signals,
// in all of the user's processes. So we take none in the upper half of that limit. `ours` stands
// in for the kernel's count if that cannot be read. It needs the state lock.
bool take_room_for_timer(std::size_t ours);

// Closing is not the same in a parent and its child, so neither class does it on destruction.

class PerfSource {
 public:
  // It counts in user mode only, even for root: a signal in the kernel cuts reads short.
  std::error_code open(const PerfEvent& event, pid_t tid, int signal);
  void set_enabled(bool is_enabled) const;

  // Once this returns, it sends no more signals.
  void close();

  // The event is still the parent's, and has to go on.
  void close_in_child();

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  // The host may close any descriptor, and use its number again.
  [[nodiscard]] bool is_still_ours() const;

  int descriptor_ = -1;
  std::uint64_t id_ = 0;
};

// Children do not inherit it.
class TimerSource {
 public:
  // Its signals carry `value` in si_value.
  std::error_code open(clockid_t clock, pid_t tid, int signal, int value);
  void set_period(std::chrono::nanoseconds period) const;  // 0 stops it.
  void close();

  [[nodiscard]] int id() const { return id_; }

 private:
  int id_ = -1;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_
