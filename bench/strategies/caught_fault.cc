// Loads from each page and catches the fault. Its real price is owning SIGSEGV and SIGBUS.

#include <csetjmp>
#include <csignal>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

sigjmp_buf* volatile recovery = nullptr;

void on_fault(int signal) {
  if (recovery != nullptr) siglongjmp(*recovery, 1);
  std::signal(signal, SIG_DFL);  // A real crash: let it happen again.
}

bool install_handler() {
  struct sigaction action {};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;  // No mask to restore, and so no system call to save it.
  return sigaction(SIGSEGV, &action, nullptr) == 0 && sigaction(SIGBUS, &action, nullptr) == 0;
}

[[gnu::noinline]] void load_each(const volatile char* first, std::size_t pages) {
  for (std::size_t page = 0; page < pages; ++page) static_cast<void>(+first[page * page_size()]);
}

bool can_read(char* first, std::size_t pages) {
  static const bool is_installed = install_handler();
  if (!is_installed) return false;
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    recovery = nullptr;
    return false;
  }
  recovery = &here;
  load_each(first, pages);
  recovery = nullptr;
  return true;
}

const RivalProbe probe("caught_fault", can_read);

}  // namespace
}  // namespace sigwalk::bench
