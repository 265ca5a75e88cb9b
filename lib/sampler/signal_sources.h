// The kernel objects that send one thread its signals.

#ifndef SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_
#define SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <system_error>

#include "sigwalk/sampler.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Neither cleans up on destruction: that is not the same in a parent and its child.

class PerfSource {
 public:
  // It counts in user mode only, even for root: a signal in the kernel cuts reads short.
  std::error_code open(const PerfEvent& event, pid_t tid, int signal);
  void enable() const;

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
  void enable(std::chrono::nanoseconds period) const;
  void close();

  [[nodiscard]] int id() const { return id_; }

 private:
  int id_ = -1;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SAMPLER_SIGNAL_SOURCES_H_
