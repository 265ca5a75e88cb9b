// A program that installs the crash handler and then dies in the way that its argument names.

#ifndef SIGWALK_TESTS_CRASH_VICTIM_H_
#define SIGWALK_TESTS_CRASH_VICTIM_H_

#include <functional>
#include <string_view>

#define DEATH(name)                                \
  void name();                                     \
  const ::victim::Death death_##name(#name, name); \
  [[gnu::noinline]] void name()

namespace victim {

struct Death {
  Death(std::string_view name, void (*die)());
};

extern int* volatile nowhere;

void store_through_null();
void two_at_once();

// Returns once the thread runs `body` and, unless it `spins`, has gone to sleep.
void start_thread(const char* name, const std::function<void()>& body, bool spins = false);

bool is_asleep(long tid);
[[noreturn]] void sleep_forever();
[[noreturn]] void exit_once_a_report_begins();
void block_all_signals();
void say(std::string_view text);

}  // namespace victim

#endif  // SIGWALK_TESTS_CRASH_VICTIM_H_
