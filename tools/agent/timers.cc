#include "tools/agent/timers.h"

#include <sys/syscall.h>

#include <ctime>
#include <iterator>

#include "tools/agent/agent.h"
#include "tools/agent/libc.h"
#include "tools/agent/threads.h"

namespace sigwalk::tool {
namespace {

// Each is a timer's id plus one, or 0. Whoever clears an entry deletes the timer. The kernel counts
// ids upward, so a stale one is not the program's.
//
// These atomics publish nothing, but are sequentially consistent: a thread enters its timer and
// then checks that it is still wanted, while another changes that and then clears the entries.
std::atomic<int> timers[1024];
std::atomic<std::uint64_t> signal_limit{0};

SIGWALK_AGENT_PER_THREAD std::atomic<int>* own_entry = nullptr;
SIGWALK_AGENT_PER_THREAD int own_timer = 0;

bool is_room_for_timers() {
  return signal_limit >= 8 * std::size(timers) && agent.mailbox->queued_signals < signal_limit / 2;
}

// By system call: libc's functions are in another library in some versions, and allocate in others.
bool make_own_timer() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = agent.signal;
  event.sigev_value.sival_int = kTimerMark;
  event._sigev_un._tid = static_cast<pid_t>(libc.syscall(SYS_gettid));
  int id = 0;
  if (libc.syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id) != 0) return false;
  for (std::atomic<int>& entry : timers) {
    if (int vacant = 0; entry != 0 || !entry.compare_exchange_strong(vacant, id + 1)) continue;
    own_entry = &entry;
    own_timer = id + 1;
    if (event.sigev_signo == agent.signal && is_room_for_timers()) return true;
    delete_own_timer();
    return false;
  }
  libc.syscall(SYS_timer_delete, id);
  return false;
}

}  // namespace

bool set_timer(std::int64_t periods) {
  const bool has_timer = own_entry != nullptr && *own_entry == own_timer;
  if (!is_room_for_timers()) {
    if (has_timer) delete_all_timers();
    return false;
  }
  if (!has_timer && !(will_see_thread_end() && make_own_timer())) return false;
  const auto time = [](std::int64_t count) {
    const std::int64_t nanoseconds = count * agent.mailbox->period_nanoseconds;
    return timespec{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  };
  const itimerspec times{time(1), time(periods)};
  return libc.syscall(SYS_timer_settime, own_timer - 1, 0, &times, nullptr) == 0;
}

void delete_own_timer() {
  if (int own = own_timer; own_entry != nullptr && own_entry->compare_exchange_strong(own, 0)) {
    libc.syscall(SYS_timer_delete, own - 1);
  }
}

void delete_all_timers() {
  for (std::atomic<int>& entry : timers) {
    if (const int timer = entry.exchange(0)) libc.syscall(SYS_timer_delete, timer - 1);
  }
}

void forget_timers() {
  for (std::atomic<int>& entry : timers) entry.store(0, std::memory_order_relaxed);
  own_entry = nullptr;
}

void heed_signal_limit(std::uint64_t limit) {
  signal_limit = limit;
  if (!is_room_for_timers()) delete_all_timers();
}

}  // namespace sigwalk::tool
