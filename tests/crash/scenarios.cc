// What depends on the processor or the compiler, for every variant. crash_test.py has the rest.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string>
#include <thread>

#include <sigwalk/crash_handler.h>

#include "tests/support/scenario.h"
#include "tests/support/stack_use.h"

namespace sigwalk::test {
namespace {

std::atomic<bool> is_spinning{false};
int* volatile nowhere = nullptr;

[[gnu::noinline]] void spin() {
  for (;;) is_spinning = true;
}

void start_spinner() {
  std::thread(spin).detach();
  while (!is_spinning) usleep(100);
}

[[gnu::noinline]] void store_through_null() { *nowhere = 1; }

bool has(int report, const char* text) {
  std::string all(64 << 10, '\0');
  return pread(report, all.data(), all.size(), 0) > 0 && all.find(text) != std::string::npos;
}

SCENARIO(crash_is_reported_and_kills) {
  skip_if_sanitized("the sanitizer's own handler would end the process");
  if (is_emulated()) skip("qemu-user takes a queued SIGSEGV for its own");
  const int report = memfd_create("report", 0);
  const int status = status_of_child([&] {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    CHECK(!install_crash_handler({report}));
    start_spinner();
    store_through_null();
  });
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
  CHECK(has(report, "crashed\n  #0 sigwalk::test::(anonymous namespace)::store_through_null @"));
  CHECK(has(report, "::spin @") && has(report, "stop=root") && has(report, "*** End\n"));
}

SCENARIO_ONCE(all_traces_have_the_other_thread) {
  if (is_thread_sanitized()) skip("ThreadSanitizer delays signals");
  const int report = memfd_create("report", 0);
  start_spinner();
  CHECK(write_all_traces(report));
  CHECK(has(report, "::all_traces_have_the_other_thread @") && has(report, "::spin @"));
}

SCENARIO_ONCE(all_traces_end_before_cancellation) {
  skip_if_sanitized("the sanitizer cannot follow unwinding out of a handler");
  static const int sink = open("/dev/null", O_WRONLY);
  static std::atomic<int> written{0};
  const auto write_until_cancelled = [](void*) -> void* {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);  // NOLINT(cert-pos47-c)
    for (;; ++written) write_all_traces(sink);
  };
  for (int round = 0; round < 10; ++round) {
    pthread_t thread{};
    const int before = written;
    CHECK(pthread_create(&thread, nullptr, write_until_cancelled, nullptr) == 0);
    while (written == before) usleep(100);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
  }
  CHECK(write_all_traces(sink));
}

SCENARIO_ONCE(all_traces_fit_the_stack_budget) {
  const int report = memfd_create("report", 0);
  CHECK_THAT(stack_used_by([&] { write_all_traces(report); }), <=, 1024);
  CHECK(has(report, "*** End\n"));
}

}  // namespace
}  // namespace sigwalk::test
