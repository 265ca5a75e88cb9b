#include "tools/agent/agent.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "tools/agent/libc.h"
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
[[gnu::visibility("hidden")]] extern char __bss_start[], _end[];
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sigwalk::tool {

SIGWALK_AGENT_LASTING Agent agent;

namespace {

// A filter that came across exec may kill for any call, except those that the loader has just made.
// So nothing else is tried until the kernel's count shows that every filter has been vouched for.
bool are_filters_vouched_for() {
  constexpr char kField[] = "Seccomp_filters:";
  agent.vouched_filters = std::getenv(kFiltersVariable);
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char status[4096] = {};
  const bool is_read = read(file, status, sizeof status - 1) > 0;
  close(file);
  const char* const field = std::strstr(status, kField);
  return is_read && agent.vouched_filters != nullptr &&
         (field == nullptr || std::atoi(field + sizeof kField) <= std::atoi(agent.vouched_filters));
}

Mailbox* attach_mailbox() {
  const char* const variable = std::getenv(kMailboxVariable);
  if (variable == nullptr || !are_filters_vouched_for()) return nullptr;
  const int id = std::atoi(variable);
  // The recorder may be long gone, and the id another segment's.
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Mailbox)) return nullptr;
  auto* const attached = static_cast<Mailbox*>(shmat(id, nullptr, 0));
  if (reinterpret_cast<std::intptr_t>(attached) == -1) return nullptr;
  if (attached->magic == Mailbox::kMagic && !attached->is_closed) return attached;
  shmdt(attached);
  return nullptr;
}

// The mailbox, and the unwinder's caches, which are all of .bss but its ends: the start files have
// variables at the front, and musl's malloc uses the rest of the last page.
void give_memory_back() {
  if (!agent.has_memory.exchange(false)) return;
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  const auto page_of = [&](char* at) { return at - reinterpret_cast<std::uintptr_t>(at) % page; };
  char* const caches = page_of(__bss_start) + 2 * page;
  munmap(caches, static_cast<std::size_t>(page_of(_end) - caches));
  shmdt(agent.mailbox);
}

Reason obstacle() {
  if (__register_atfork == nullptr) return Reason::other_libc;
  // ThreadSanitizer holds signals back until the stack has changed, reports our copies as races,
  // and dies if a new thread calls libc before it does.
  if (__tsan_init != nullptr) return Reason::thread_sanitizer;
  return obstacle_in_restrictions();
}

void restart_in_child() {
  if (!agent.has_memory) return;
  agent.pid = getpid();
  agent.visits = 0;
  forget_timers();
  if (const Visit visit; visit) sample_this_thread(Subject::process_started);
}

[[gnu::constructor]] void construct_agent() { start_agent(); }

}  // namespace

Visit::Visit(From from) {
  if (agent.signal == 0) return;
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
  SIGWALK_AGENT_LASTING static std::atomic<bool> has_started{false};
  if (has_started.exchange(true, std::memory_order_relaxed)) return;
  const int saved_errno = errno;
  libc.find_all();
  agent.mailbox = attach_mailbox();
  if (agent.mailbox != nullptr) {
    agent.has_memory = true;
    agent.pid = getpid();
    agent.event_descriptor = agent.mailbox->event_descriptor;
    std::memcpy(agent.name, program_invocation_short_name,
                strnlen(program_invocation_short_name, sizeof agent.name));
    Reason reason = obstacle();
    if (reason == Reason::none && !take_a_signal()) reason = Reason::both_signals;
    if (const Visit visit; visit) {
      remember_program();
      __register_atfork(nullptr, nullptr, restart_in_child, nullptr);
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
  give_signals_back();
}

void withdraw(Reason reason) {
  if (!agent.has_memory || getpid() != agent.pid) return;
  if (const Visit visit; visit) stand_aside(reason);
  const int saved_errno = errno;
  while (agent.visits != 0) pause_briefly();
  give_memory_back();
  errno = saved_errno;
}

}  // namespace sigwalk::tool
