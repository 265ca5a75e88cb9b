#include "tools/record/filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace sigwalk::tool {
namespace {

#ifdef __aarch64__
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr std::uint32_t kReadLink = SYS_readlinkat;
#else
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr std::uint32_t kReadLink = SYS_readlink;
#endif

// The agent cannot work, or cannot stop, without these.
constexpr std::uint32_t kNeededCalls[] = {
    SYS_clock_gettime,  SYS_futex,        SYS_getpid,          SYS_gettid,      SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_timer_delete};

// Its other calls, those at the start of a program included. A filter may fail them.
constexpr std::uint32_t kOptionalCalls[] = {SYS_getcwd,
                                            SYS_geteuid,
                                            SYS_kill,
                                            SYS_madvise,
                                            SYS_mmap,
                                            SYS_mprotect,
                                            SYS_munmap,
                                            SYS_prctl,
                                            SYS_prlimit64,
                                            SYS_process_vm_readv,
                                            SYS_rt_sigqueueinfo,
                                            SYS_rt_tgsigqueueinfo,
                                            kReadLink,
                                            SYS_shmat,
                                            SYS_shmctl,
                                            SYS_shmdt,
                                            SYS_timer_create,
                                            SYS_timer_settime};

using Value = std::optional<std::uint32_t>;  // Empty if it depends on the call's arguments.

// Empty if the jump can go either way.
std::optional<bool> outcome_of(const sock_filter& jump, Value value) {
  if (!value || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
  if (BPF_OP(jump.code) == BPF_JEQ) return *value == jump.k;
  if (BPF_OP(jump.code) == BPF_JGT) return *value > jump.k;
  if (BPF_OP(jump.code) == BPF_JGE) return *value >= jump.k;
  return (*value & jump.k) != 0;
}

Value accumulator_after(const sock_filter& step, std::uint32_t call) {
  if (step.code != (BPF_LD | BPF_W | BPF_ABS)) return std::nullopt;
  if (step.k == offsetof(seccomp_data, nr)) return call;
  return step.k == offsetof(seccomp_data, arch) ? Value(kArchitecture) : std::nullopt;
}

// Follows every path that the call could take through the filter.
bool always_survives(const std::vector<sock_filter>& filter, std::uint32_t call, bool may_fail) {
  // Jumps lead only forward, so taking the first state each time visits none twice.
  for (std::set<std::pair<std::size_t, Value>> states{{0, {}}}; !states.empty();) {
    const auto [at, value] = states.extract(states.begin()).value();
    if (at >= filter.size()) return false;
    const sock_filter& step = filter[at];
    if (BPF_CLASS(step.code) == BPF_RET) {
      const std::uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
      const bool is_harmless = action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
                               (action == SECCOMP_RET_ERRNO && may_fail);
      if (BPF_RVAL(step.code) != BPF_K || !is_harmless) return false;
    } else if (BPF_CLASS(step.code) != BPF_JMP) {
      states.emplace(at + 1, accumulator_after(step, call));
    } else if (BPF_OP(step.code) == BPF_JA) {
      states.emplace(at + 1 + step.k, value);
    } else {
      const std::optional<bool> is_taken = outcome_of(step, value);
      if (is_taken != false) states.emplace(at + 1 + step.jt, value);
      if (is_taken != true) states.emplace(at + 1 + step.jf, value);
    }
  }
  return true;
}

}  // namespace

bool filter_spares_agent(std::string_view instructions) {
  std::vector<sock_filter> filter(instructions.size() / sizeof(sock_filter));
  instructions.copy(reinterpret_cast<char*>(filter.data()), filter.size() * sizeof(sock_filter));
  const auto survives_all = [&](const auto& calls, bool may_fail) {
    return std::all_of(std::begin(calls), std::end(calls),
                       [&](std::uint32_t call) { return always_survives(filter, call, may_fail); });
  };
  return survives_all(kNeededCalls, false) && survives_all(kOptionalCalls, true);
}

}  // namespace sigwalk::tool
