// Ways to die, each on a single thread.

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>

#include <boost/context/fiber.hpp>
#include <sigwalk/crash_handler.h>

#include "tests/crash/victim.h"
#include "tests/support/random.h"

namespace victim {

volatile std::size_t kept = 0;

DEATH(plain) { store_through_null(); }
DEATH(in_libc) { kept = std::strlen(reinterpret_cast<const char*>(nowhere)); }
DEATH(uncaught) { throw std::runtime_error("nobody catches this"); }
DEATH(null_call) { reinterpret_cast<void (*)()>(nowhere)(); }
DEATH(trap) { __builtin_trap(); }
DEATH(aborted) { std::abort(); }
DEATH(sent) { kill(getpid(), SIGFPE); }

DEATH(breakpoint) {
#ifdef __x86_64__
  asm volatile("int3");
#else
  asm volatile("brk #0");
#endif
}

DEATH(beyond_file) {
  const int empty = memfd_create("empty", 0);
  kept = *static_cast<volatile std::size_t*>(mmap(nullptr, 8, PROT_READ, MAP_SHARED, empty, 0));
}

DEATH(in_plugin) {
  void* const plugin = dlopen(std::getenv("PLUGIN"), RTLD_NOW);
  reinterpret_cast<void (*)(int*)>(dlsym(plugin, "enter_plugin"))(nowhere);
}

// glibc takes its lock only once there has been a second thread.
DEATH(corrupt_heap) {
  start_thread("idle", sleep_forever);
  void* volatile block = std::malloc(5000);
  void* volatile fence = std::malloc(5000);
  std::free(block);
  static_cast<void* volatile*>(block)[1] = nowhere + 4;  // NOLINT(clang-analyzer-unix.Malloc)
  block = std::malloc(6000);
  std::free(fence);
}

DEATH(on_fiber) {
  boost::context::fiber fiber([](boost::context::fiber&& back) {
    plain();
    return std::move(back);
  });
  fiber = std::move(fiber).resume();
}

void ping(std::size_t depth);
[[gnu::noinline]] void pong(std::size_t depth) {
  if (depth != 0) ping(depth + 1);
  kept = depth;
}
[[gnu::noinline]] void ping(std::size_t depth) {
  if (depth != 0) pong(depth + 1);
  kept = ~depth;
}

DEATH(overflow) { ping(1); }

// It calls itself from several places in no order, as a parser does.
[[gnu::noinline]] void wander(sigwalk::test::Random& random) {
  const std::uint64_t choice = random() % 3;
  if (choice == 0) wander(random);
  kept = 1;
  if (choice == 1) wander(random);
  kept = 2;
  if (choice == 2) wander(random);
  kept = 3;
}

DEATH(irregular_overflow) {
  sigwalk::test::Random random(1);
  wander(random);
}

DEATH(overflow_of_thread) {
  std::thread([] {
    const sigwalk::AlternateStack stack;
    overflow();
  }).join();
}

DEATH(small_alternate_stack) {
  const std::size_t page = 64 << 10;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory, page, PROT_NONE);
  const stack_t stack{memory + page, 0, getauxval(AT_MINSIGSTKSZ) + 1024};
  if (sigaltstack(&stack, nullptr) == 0) plain();
}

DEATH(no_descriptor) {
  start_thread("idle", sleep_forever);
  const rlimit few{16, 16};
  setrlimit(RLIMIT_NOFILE, &few);
  while (dup(STDERR_FILENO) >= 0) continue;
  plain();
}

DEATH(no_memory) {
  const rlimit none{};
  setrlimit(RLIMIT_AS, &none);
  plain();
}

// The walk loads the program's unwind rules in place, and so faults in the handler.
DEATH(fault_in_handler) {
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t, void*) {
        for (const auto* part = program->dlpi_phdr; part->p_type != PT_GNU_EH_FRAME; ++part)
          kept = program->dlpi_addr + part[1].p_vaddr;
        return 1;
      },
      nullptr);
  const auto page = static_cast<std::size_t>(getpagesize());
  mprotect(reinterpret_cast<void*>((kept + page) / page * page), page, PROT_NONE);  // NOLINT
  std::abort();
}

DEATH(in_child) {
  if (fork() == 0) plain();
  int status = 0;
  wait(&status);
  say(WTERMSIG(status) == SIGSEGV ? "the child died" : "the child lived");
}

DEATH(after_child_of_vfork) {
  if (vfork() == 0) plain();  // NOLINT(clang-analyzer-*)
  plain();
}

DEATH(own_installer_unloaded) {
  void* const plugin = dlopen(std::getenv("INSTALLER"), RTLD_NOW);
  if (plugin != nullptr && dlclose(plugin) == 0) plain();
}

DEATH(options) {
  start_thread("idle", sleep_forever);
  sigwalk::install_crash_handler({STDOUT_FILENO, false, {SIGTERM}});
  if (std::signal(SIGSEGV, SIG_DFL) == SIG_DFL) raise(SIGTERM);
}

DEATH(bad_options) {
  bool are_refused = sigwalk::install_crash_handler({-1}) == std::errc::bad_file_descriptor;
  for (const int signal : {-1, 65, 32, SIGKILL, SIGCHLD}) {
    are_refused = are_refused && sigwalk::install_crash_handler({1, true, {SIGTERM, signal}}) ==
                                     std::errc::invalid_argument;
  }
  if (are_refused) plain();
}

}  // namespace victim
