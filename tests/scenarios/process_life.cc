// Walks at the beginnings and ends of processes and threads.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

bool on_own_stack() {
  const auto bounds = thread_stack();
  const std::uintptr_t here = address(__builtin_frame_address(0));
  return bounds && bounds->low <= here && here < bounds->high;
}

// The child reads its own memory, not its parent's.
void check_child(pid_t (*make_child)()) {
  const Region page = map(page_size());
  const auto check = [&] {
    expect_healthy_walk();
    put_record(page.low, 0, 0x1111);
    const pid_t child = make_child();
    if (child == 0) {
      put_record(page.low, 0, 0x2222);
      const Registers start{1, address(page.low), address(page.low)};
      CHECK_THAT(address(observe(Foreign::copy, start).pcs[1]), ==, 0x2222);
      CHECK(on_own_stack());
      expect_healthy_walk(Foreign::stop);
      pass();
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  };
  check();
  on_thread(check);
}

SCENARIO(after_fork) { check_child(fork); }

SCENARIO(after_fork_without_handlers) {
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
  skip("this libc has no _Fork");
#else
  check_child(_Fork);
#endif
}

// There the thread's id is the process id, and yet this is not the main stack.
SCENARIO(first_walk_after_fork_from_a_thread) {
  on_thread([] {
    const auto child = [] {
      CHECK(on_own_stack());
      expect_healthy_walk(Foreign::stop);
    };
    CHECK_THAT(status_of_child(child), ==, 0);
  });
}

SCENARIO(first_walk_in_a_vfork_child) {
  const auto check = [] {
    Chain chain;
    chain.run([&] {
      const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
      if (child == 0) _exit(chain.is_in(observe(Foreign::stop)) ? 0 : 1);  // NOLINT(*.Vfork)
      int status = -1;
      CHECK(waitpid(child, &status, 0) == child && status == 0);
      expect_whole(chain, Foreign::stop);
    });
  };
  check();
  on_thread(check);
}

SCENARIO(after_the_main_thread_has_exited) {
  skip_if_sanitized("sanitizers do not expect a bare exit");
  // In a forked child, musl's pthread_exit leaves a lock held. So libc is left out.
  static volatile int main_is_alive = 1;
  const auto survivor = [](void*) -> void* {
    while (main_is_alive != 0) usleep(1000);
    usleep(20'000);  // The kernel lets go of the thread's memory after it clears the word.
    expect_healthy_walk(Foreign::stop);
    const Region page = map(page_size());
    char byte;
    const Probe probe = current_probe();
    CHECK(safe_read(page.low, &byte, 1) == 1 && current_probe() == probe);
    pass();
  };
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, survivor, nullptr) == 0);
  syscall(SYS_set_tid_address, &main_is_alive);
  syscall(SYS_exit, 0);
}

int status_before_main = -1;

[[gnu::constructor(101)]] void walk_before_main() {
  status_before_main = status_of_child([] {
    Chain chain;
    for (const Probe probe : {Probe::rt_sigprocmask, Probe::process_vm_readv}) {
      set_probe(probe);
      forget(nullptr, 0);
      chain.run([&] { CHECK(chain.is_in(observe(Foreign::stop))); });
    }
  });
}

SCENARIO(before_main) { CHECK_THAT(status_before_main, ==, 0); }

SCENARIO(in_a_threads_last_destructors) {
  static pthread_key_t key;
  static int rounds = 0;
  const auto destroy = [](void* value) {
    // ThreadSanitizer has dismantled itself by the fourth and last round.
    if (++rounds < 3) {
      pthread_setspecific(key, value);
      return;
    }
    Chain chain;
    chain.run([&] { CHECK(chain.is_in(observe(Foreign::stop))); });
  };
  CHECK(pthread_key_create(&key, destroy) == 0);
  on_thread([] { pthread_setspecific(key, &key); });
  CHECK_THAT(rounds, ==, 3);
}

// Half have a thread pointer of their own, which is enough to overfill the table.
SCENARIO(ten_thousand_threads_come_and_go) {
  const int threads = internal::arch::running_on_valgrind() || is_emulated() ? 200 : 10'000;
  const Region memory = map(kStackSize + 10'000 * 4096UL);
  std::atomic<int> walked{0};  // Orders nothing.
  const auto body = [&] {
    expect_healthy_walk();
    ++walked;
  };
  for (int i = 0; i < threads; i += 2) {
    const Thread placed(body, {memory.low + i * 4096L, kStackSize});
    const Thread allocated(body);
  }
  CHECK_THAT(walked.load(), ==, threads);
  expect_healthy_walk(Foreign::stop);
}

}  // namespace
}  // namespace sigwalk::test
