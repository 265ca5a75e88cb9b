#include "tools/agent/restrictions.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tools/agent/agent.h"
#include "tools/agent/libc.h"
#include "tools/agent/message.h"
#include "tools/agent/timers.h"

namespace sigwalk::tool {
namespace {

rlim_t limit_on(int resource) {
  rlimit limit{};
  libc.prlimit(0, resource, nullptr, &limit);
  return limit.rlim_cur;
}

// The agent maps 8 MiB, which must be under a hundredth of what the program may.
bool is_memory_tight() { return std::min(limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA)) < 1 << 30; }

// Takes the result of a call that has set a limit.
int heed_limit(int resource, int result) {
  if (result != 0 || !agent.has_memory) return result;
  if (resource == RLIMIT_SIGPENDING) {
    // A program that sets this limit means to come near it.
    if (const Visit visit; visit) heed_signal_limit(0);
  } else if ((resource == RLIMIT_AS || resource == RLIMIT_DATA) && is_memory_tight()) {
    withdraw(Reason::memory_limit);
  }
  return result;
}

// The recorder reads the filter, and says whether it lets the agent be.
bool is_harmless(const sock_fprog& filter) {
  const Visit visit;
  if (!visit) return false;
  Message message(Subject::filter_proposed);
  message.append(filter.filter, filter.len * sizeof(sock_filter));
  return message.ask();
}

// The programs that this one starts inherit the filter, and its environment with the count. The
// program may have moved that since the start, to put its title there.
void vouch_for_filter() {
  char* const count = std::getenv(kFiltersVariable);
  if (count == nullptr) return;
  for (char* digit = count + std::strspn(count, "0123456789"); digit-- != count;) {
    *digit = *digit == '9' ? '0' : static_cast<char>(*digit + 1);
    if (*digit != '0') break;
  }
}

// A null filter only asks whether the kernel has seccomp.
template <class Install>
long install_filter(long address, Install install) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const filter = reinterpret_cast<const sock_fprog*>(address);
  if (filter == nullptr || filter->filter == nullptr) return install();
  const bool may_stay = is_harmless(*filter);
  if (!may_stay) withdraw(Reason::sandbox);
  const long result = install();
  if (may_stay && result >= 0) vouch_for_filter();
  return result;
}

// A walk reads the time-stamp counter, which both of the last two forbid.
template <class Call>
long control_process(long option, long mode, long filter, Call call) {
  if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER) return install_filter(filter, call);
  if (option == PR_SET_SECCOMP || (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)) {
    withdraw(Reason::sandbox);
  }
  return call();
}

[[gnu::noinline]] long restricting_call(long number, long a, long b, long c, long d, long e) {
  const auto call = [&] { return libc.syscall(number, a, b, c, d, e); };
  const int operation = static_cast<int>(a);
  if (number == SYS_prctl) return control_process(operation, static_cast<int>(b), c, call);
  if (operation == SECCOMP_SET_MODE_FILTER) return install_filter(c, call);
  if (operation == SECCOMP_SET_MODE_STRICT && static_cast<int>(b) == 0) withdraw(Reason::sandbox);
  return call();
}

}  // namespace

Reason obstacle_in_restrictions() {
  heed_signal_limit(limit_on(RLIMIT_SIGPENDING));
  return is_memory_tight() ? Reason::memory_limit : Reason::none;
}

// libc declares these with `...`, or with enumerations that differ between libcs. The arguments are
// in the same places.
long hook_syscall(long number, long a, long b, long c, long d, long e, long f) asm("syscall");
int hook_prctl(int option, long a, long b, long c, long d) asm("prctl");
int hook_setrlimit(int resource, const rlimit* limit) asm("setrlimit");
int hook_prlimit(pid_t pid, int resource, const rlimit* limit, rlimit* before) asm("prlimit");
[[gnu::alias("setrlimit")]] decltype(hook_setrlimit) hook_setrlimit64 asm("setrlimit64");
[[gnu::alias("prlimit")]] decltype(hook_prlimit) hook_prlimit64 asm("prlimit64");

// libc has no function for seccomp. The tail call keeps this frame out of a raw clone's way.
long hook_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_seccomp || number == SYS_prctl) return restricting_call(number, a, b, c, d, e);
  return libc.syscall(number, a, b, c, d, e, f);
}

int hook_prctl(int option, long a, long b, long c, long d) {
  return static_cast<int>(control_process(option, static_cast<int>(a), b,
                                          [&] { return libc.prctl(option, a, b, c, d); }));
}

int hook_setrlimit(int resource, const rlimit* limit) {
  return heed_limit(resource, libc.setrlimit(resource, limit));
}

int hook_prlimit(pid_t pid, int resource, const rlimit* limit, rlimit* before) {
  const int result = libc.prlimit(pid, resource, limit, before);
  return limit != nullptr ? heed_limit(resource, result) : result;
}

// It would lock the agent's memory too, out of the program's allowance. Root has no limit, unless
// it is a container's.
extern "C" int mlockall(int flags) noexcept {
  if (agent.signal != 0 && (limit_on(RLIMIT_MEMLOCK) == RLIM_INFINITY || geteuid() == 0) &&
      libc.mlockall(flags) == 0) {
    return 0;
  }
  withdraw(Reason::memory_limit);
  return libc.mlockall(flags);
}

}  // namespace sigwalk::tool
