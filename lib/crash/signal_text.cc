#include "lib/crash/signal_text.h"

#include <iterator>

#include "lib/os/signals.h"
#include "sigwalk/internal/os/system_calls.h"

namespace sigwalk::internal {
namespace {

// By number, from 1. All ports have the same. sigabbrev_np came only with glibc 2.32.
constexpr char kSignalNames[][8] = {
    "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
    "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
    "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"};
static_assert(SIGBUS == 7 && std::size(kSignalNames) == SIGSYS);

struct Cause {
  int signal;
  int code;  // Older headers lack some of the names.
  char text[48];
};

constexpr Cause kCauses[] = {
    {SIGSEGV, 1, "SEGV_MAPERR: address not mapped"},
    {SIGSEGV, 2, "SEGV_ACCERR: access not permitted"},
    {SIGSEGV, 4, "SEGV_PKUERR: refused by a protection key"},
    {SIGSEGV, 8, "SEGV_MTEAERR: wrong memory tag, earlier"},
    {SIGSEGV, 9, "SEGV_MTESERR: wrong memory tag"},
    {SIGSEGV, 10, "SEGV_CPERR: control flow violated"},
    {SIGBUS, 1, "BUS_ADRALN: address not aligned"},
    {SIGBUS, 2, "BUS_ADRERR: nothing behind the mapping"},
    {SIGBUS, 3, "BUS_OBJERR: hardware error"},
    {SIGBUS, 4, "BUS_MCEERR_AR: corrupt memory was used"},
    {SIGBUS, 5, "BUS_MCEERR_AO: corrupt memory was found"},
    {SIGILL, 1, "ILL_ILLOPC: illegal instruction"},
    {SIGILL, 2, "ILL_ILLOPN: illegal instruction or operand"},
    {SIGILL, 4, "ILL_ILLTRP: illegal trap"},
    {SIGILL, 5, "ILL_PRVOPC: privileged instruction"},
    {SIGFPE, 1, "FPE_INTDIV: integer division by zero"},
    {SIGFPE, 2, "FPE_INTOVF: integer overflow"},
    {SIGFPE, 3, "FPE_FLTDIV: floating-point division by zero"},
    {SIGFPE, 4, "FPE_FLTOVF: floating-point overflow"},
    {SIGFPE, 5, "FPE_FLTUND: floating-point underflow"},
    {SIGFPE, 6, "FPE_FLTRES: inexact floating-point result"},
    {SIGFPE, 7, "FPE_FLTINV: invalid floating-point operation"},
    {SIGTRAP, 1, "TRAP_BRKPT: breakpoint"},
    {SIGTRAP, 2, "TRAP_TRACE: single step"},
    {SIGTRAP, 4, "TRAP_HWBKPT: hardware breakpoint"},
    {SIGSYS, 1, "SYS_SECCOMP: system call refused"},
};

void describe_cause(const siginfo_t& info, Output& out) {
  for (const Cause& cause : kCauses) {
    if (cause.signal != info.si_signo || cause.code != info.si_code) continue;
    out.text(cause.text);
    return;
  }
  if (info.si_code == SI_KERNEL) {
    out.text("SI_KERNEL: sent by the kernel");
  } else if (info.si_code != SI_USER && info.si_code != SI_TKILL && info.si_code != SI_QUEUE) {
    const std::int64_t code = info.si_code;
    out.text(code < 0 ? "code -" : "code ").number(static_cast<Address>(code < 0 ? -code : code));
  } else if (info.si_pid == os::process_id()) {
    out.text("sent by this process");
  } else {
    out.text("sent by process ").number(static_cast<std::uint32_t>(info.si_pid));
  }
}

}  // namespace

void describe_signal(const Delivery& delivery, Output& out) noexcept {
  const auto signal = static_cast<std::size_t>(delivery.signal);
  if (signal - 1 < std::size(kSignalNames)) {
    out.text("SIG").text(kSignalNames[signal - 1]);
  } else {
    out.text("signal ").number(signal);
  }
  if (delivery.info == nullptr) {
    out.text(" (cause unknown)");
    return;
  }
  const siginfo_t& info = *delivery.info;
  out.text(" (");
  describe_cause(info, out);
  out.text(")");
  // With SI_KERNEL, as for a pointer that no memory could ever be at, the processor gives none.
  if (is_fault(info) && info.si_code != SI_KERNEL)
    out.text(" at 0x").number(address_of(info.si_addr), 16);
}

}  // namespace sigwalk::internal
