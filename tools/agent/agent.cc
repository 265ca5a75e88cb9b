#include "tools/agent/agent.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "tools/agent/libc.h"
#include "tools/agent/memory.h"
#include "tools/agent/message.h"
#include "tools/agent/restrictions.h"
#include "tools/agent/sample.h"
#include "tools/agent/signals.h"
#include "tools/agent/threads.h"
#include "tools/agent/timers.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __tsan_init();
[[gnu::weak]] int __register_atfork(void (*)(), void (*)(), void (*)(), void*);  // glibc's alone.
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sigwalk::tool {

Agent agent;

namespace {

// A filter that came across exec may kill for any call, except those that the loader has just made.
// So nothing else is tried until the kernel's count shows that every filter has been vouched for.
bool are_filters_vouched_for() {
  constexpr char kField[] = "Seccomp_filters:";
  const char* const vouched = std::getenv(kFiltersVariable);
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char status[4096] = {};
  const bool is_read = read(file, status, sizeof status - 1) > 0;
  close(file);
  const char* const field = std::strstr(status, kField);
  return is_read && vouched != nullptr &&
         (field == nullptr || std::atoi(field + sizeof kField) <= std::atoi(vouched));
}

Reason obstacle() {
  if (__register_atfork == nullptr) return Reason::other_libc;
  // ThreadSanitizer holds signals back until the stack has changed, reports our copies as races,
  // and dies if a new thread calls libc before it does.
  if (__tsan_init != nullptr) return Reason::thread_sanitizer;
  remember_program();
  // Go's programs ask for the loader even so. They take over the register that points to TLS.
  if (!program_needs_libraries()) return Reason::other_libc;
  const Reason restriction = obstacle_in_restrictions();
  return restriction != Reason::none || map_caches() ? restriction : Reason::memory_limit;
}

// A parent that the agent did not know may have passed on a sandbox.
SIGWALK_AGENT_PER_THREAD bool is_parent_known = false;

void prepare_for_fork() { is_parent_known = !is_unknown_copy(); }

void restart_in_child() {
  if (!agent.has_memory || !is_parent_known) return;
  acknowledge_copy();
  agent.pid = getpid();
  agent.visits = 0;
  forget_timers();
  forget_other_threads();
  if (const Visit visit; visit) sample_this_thread(Subject::process_started);
}

[[gnu::constructor]] void construct_agent() { start_agent(); }

}  // namespace

Visit::Visit(From from) {
  if (agent.signal == 0 || is_unknown_copy()) return;
  has_blocked_ = from == From::program;
  if (has_blocked_) mask_ = exchange_mask(kAllSignals);
  if (getpid() != agent.pid) return;
  ++agent.visits;
  is_inside_ = agent.signal != 0;
  if (!is_inside_) --agent.visits;
}

Visit::~Visit() {
  if (is_inside_) --agent.visits;
  if (has_blocked_) exchange_mask(is_inside_ ? up_to_date(mask_) : mask_);
  errno = saved_errno_;
}

void start_agent() {
  // It orders nothing: this runs before pthread_create has made a thread.
  static std::atomic<bool> has_started{false};
  if (has_started.exchange(true, std::memory_order_relaxed)) return;
  const int saved_errno = errno;
  libc.find_all();
  if (are_filters_vouched_for() && attach_mailbox()) {
    agent.pid = getpid();
    agent.event_descriptor = agent.mailbox->event_descriptor;
    std::memcpy(agent.name, program_invocation_short_name,
                strnlen(program_invocation_short_name, sizeof agent.name));
    Reason reason = obstacle();
    if (reason == Reason::none && !take_a_signal()) reason = Reason::both_signals;
    if (const Visit visit; visit) {
      __register_atfork(prepare_for_fork, nullptr, restart_in_child, nullptr);
      adopt_first_thread();
    } else {
      Message(Subject::process_started, reason).post();
      give_memory_back();
    }
  }
  errno = saved_errno;
}

void stand_aside(Reason reason) {
  const int signal = agent.signal.exchange(0);
  if (signal == 0) return;
  silence(signal, reason);
  reason == Reason::both_signals ? stop_sharing_signals() : give_signals_back();
}

void withdraw(Reason reason) {
  const int saved_errno = errno;
  if (agent.has_memory && !is_unknown_copy() && getpid() == agent.pid) {
    if (const Visit visit; visit) stand_aside(reason);
    while (agent.visits != 0) pause_briefly();
    give_memory_back();
  }
  // A sandbox may forbid even the return from a handler.
  if (reason == Reason::sandbox && agent.signal == 0) give_signals_back();
  errno = saved_errno;
}

}  // namespace sigwalk::tool
