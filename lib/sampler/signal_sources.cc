#include "lib/sampler/signal_sources.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "lib/errors.h"
#include "lib/os/clock.h"
#include "lib/os/descriptors.h"
#include "lib/os/proc.h"

namespace sigwalk::internal {
namespace {

// Newer than the kernel headers that portable programs are built with.
constexpr unsigned long kPerfCloseOnExec = 8;
constexpr unsigned long kPerfGetId = _IOR('$', 7, std::uint64_t*);

}  // namespace

// A kernel without seccomp says EINVAL, and any other error comes from a filter.
bool has_seccomp_filter() {
  const long mode = syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0);
  return mode > 0 || (mode < 0 && errno != EINVAL);
}

// Reading the kernel's count costs a short-lived thread a few percent of its life. So while there
// is room, it is read ten times a second, and in between we add only our own timers.
bool take_room_for_timer(std::size_t ours) {
  static std::size_t in_use = 0;
  static nanoseconds good_until{0};
  rlimit limit{};
  getrlimit(RLIMIT_SIGPENDING, &limit);
  if (in_use >= limit.rlim_cur / 2 || now() >= good_until) {
    in_use = queued_signals().value_or(ours);
    good_until = now() + std::chrono::milliseconds(100);
  }
  return in_use++ < limit.rlim_cur / 2;
}

std::error_code PerfSource::open(const PerfEvent& event, pid_t tid, int signal) {
  // Real-time signals queue while blocked. At the limit the kernel sends SIGIO, which kills.
  if (signal >= SIGRTMIN) return make_error(Error::bad_signal);
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = event.type;
  attributes.config = event.config;
  attributes.sample_period = event.period;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  const int descriptor = move_out_of_the_way(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, kPerfCloseOnExec)));
  if (descriptor < 0) return last_system_error();

  const f_owner_ex owner{F_OWNER_TID, tid};
  if (ioctl(descriptor, kPerfGetId, &id_) != 0 || fcntl(descriptor, F_SETOWN_EX, &owner) != 0 ||
      fcntl(descriptor, F_SETSIG, signal) != 0 || fcntl(descriptor, F_SETFL, O_ASYNC) != 0) {
    const std::error_code error = last_system_error();
    ::close(descriptor);
    return error;
  }
  descriptor_ = descriptor;
  return {};
}

void PerfSource::set_enabled(bool is_enabled) const {
  if (!is_still_ours()) return;
  ioctl(descriptor_, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool PerfSource::is_still_ours() const {
  std::uint64_t id = 0;
  return descriptor_ >= 0 && ioctl(descriptor_, kPerfGetId, &id) == 0 && id == id_;
}

// Closing is not enough while a child that has yet to exec holds a copy.
void PerfSource::close() {
  if (is_still_ours()) {
    ioctl(descriptor_, PERF_EVENT_IOC_DISABLE, 0);
    fcntl(descriptor_, F_SETFL, 0);
    ::close(descriptor_);
  }
  descriptor_ = -1;
}

void PerfSource::close_in_child() {
  if (is_still_ours()) ::close(descriptor_);
  descriptor_ = -1;
}

// By system call: libc's timer_t hides the id that signals carry.
std::error_code TimerSource::open(clockid_t clock, pid_t tid, int signal, int value) {
  const long id = create_thread_timer(clock, tid, signal, value);
  if (id < 0) return {static_cast<int>(-id), std::generic_category()};
  id_ = static_cast<int>(id);
  return {};
}

void TimerSource::set_period(std::chrono::nanoseconds period) const {
  const itimerspec times{to_timespec(period), to_timespec(period)};
  if (id_ >= 0) syscall(SYS_timer_settime, id_, 0, &times, nullptr);
}

void TimerSource::close() {
  if (id_ >= 0) syscall(SYS_timer_delete, id_);
  id_ = -1;
}

}  // namespace sigwalk::internal
