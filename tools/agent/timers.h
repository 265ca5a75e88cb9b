// A timer on each thread's CPU clock backs up its perf event. That event skips the time in system
// calls, takes the recorder a moment to open, and in many containers cannot be had at all.
//
// Each timer counts against the program's RLIMIT_SIGPENDING. So there are none while that is low,
// or half used. Call all of these in a Visit.

#ifndef SIGWALK_TOOLS_AGENT_TIMERS_H_
#define SIGWALK_TOOLS_AGENT_TIMERS_H_

#include <cstdint>

namespace sigwalk::tool {

// The si_value of the timers' signals.
inline constexpr int kTimerMark = 0x7377'616c;

// Has the calling thread's timer fire after so many periods, and each period from then on. False
// if it can have none.
bool set_timer(std::int64_t periods);

void delete_own_timer();
void delete_all_timers();

// For the child of a fork, which inherits none.
void forget_timers();

void heed_signal_limit(std::uint64_t limit);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_TIMERS_H_
