#include "tests/support/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

#include "tests/support/pages.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

long install_filter(std::initializer_list<int> numbers, std::uint32_t if_listed,
                    std::uint32_t otherwise, unsigned long flags = 0) {
  sock_filter code[32] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  unsigned short size = 1;
  for (const int number : numbers) {
    code[size++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(number), 0, 1);
    code[size++] = BPF_STMT(BPF_RET | BPF_K, if_listed);
  }
  code[size++] = BPF_STMT(BPF_RET | BPF_K, otherwise);
  const sock_fprog program{size, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  if (result < 0) skip("no seccomp here");
  return result;
}

}  // namespace

void refuse_system_call(int number, int error) {
  install_filter({number}, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error),
                 SECCOMP_RET_ALLOW);
}

void kill_on_system_call(int number) {
  install_filter({number}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

void kill_on_all_system_calls_but(std::initializer_list<int> numbers) {
  install_filter(numbers, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

// The watched thread is stopped while its call is looked at, so the atomics only
// have to carry their own values between it and the watcher.
struct SystemCallCounter::Shared {
  std::atomic<long> listener{-1};
  std::atomic<long> thread{syscall(SYS_gettid)};
  std::atomic<int> number{kAny};
  std::atomic<int> calls{0};

  [[noreturn]] void watch() {
    while (listener < 0) sched_yield();
    for (;;) {
      seccomp_notif call{};
      if (syscall(SYS_ioctl, listener.load(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
      if (call.pid == thread && (number == kAny || number == call.data.nr)) ++calls;
      seccomp_notif_resp answer{};
      answer.id = call.id;
      answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
      syscall(SYS_ioctl, listener.load(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
  }
};

SystemCallCounter::SystemCallCounter() : shared_(new (map(page_size()).low) Shared) {
  pthread_t watcher;
  const auto watch = [](void* shared) -> void* { static_cast<Shared*>(shared)->watch(); };
  CHECK(pthread_create(&watcher, nullptr, watch, shared_) == 0);
  pthread_detach(watcher);
  shared_->listener = install_filter({SYS_exit_group}, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF,
                                     SECCOMP_FILTER_FLAG_NEW_LISTENER);
  CHECK_THAT(count([] { syscall(SYS_getppid); }, SYS_getppid), ==, 1);
}

int SystemCallCounter::count(Callback body, int number) {
  shared_->number = number;
  shared_->calls = 0;
  body();
  return shared_->calls;
}

}  // namespace sigwalk::test
