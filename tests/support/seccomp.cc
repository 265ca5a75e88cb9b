#include "tests/support/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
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
  const sock_fprog filter{size, code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
  if (result < 0) skip("no seccomp here");
  return result;
}

// Starts a thread that fills in reply(call, response) for each call that the filter hands it.
template <class Reply>
void supervise(std::initializer_list<int> numbers, std::uint32_t if_listed, std::uint32_t otherwise,
               Reply reply) {
  struct Supervisor {
    Reply reply;
    std::atomic<long> listener{-1};  // Carries its own value to the thread, and nothing else.
  };
  auto* const supervisor = new (map(page_size()).low) Supervisor{reply};
  const auto serve = [](void* argument) -> void* {
    auto& self = *static_cast<Supervisor*>(argument);
    while (self.listener < 0) sched_yield();
    for (;;) {
      seccomp_notif call{};
      if (syscall(SYS_ioctl, self.listener.load(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
      seccomp_notif_resp response{};
      response.id = call.id;
      self.reply(call, response);
      syscall(SYS_ioctl, self.listener.load(), SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
  };
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, serve, supervisor) == 0);
  pthread_detach(thread);
  supervisor->listener =
      install_filter(numbers, if_listed, otherwise, SECCOMP_FILTER_FLAG_NEW_LISTENER);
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

void emulate_system_call(int number, long (*answer)(const Arguments&)) {
  const auto reply = [answer](const seccomp_notif& call, seccomp_notif_resp& response) {
    Arguments arguments;
    std::copy_n(call.data.args, arguments.size(), arguments.begin());
    const long result = answer(arguments);
    response.val = result;
    response.error = result < 0 ? static_cast<int>(result) : 0;
  };
  supervise({number}, SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ALLOW, reply);
}

// The watched thread is stopped while its call is looked at, so the atomics only
// have to carry their own values between it and the supervisor.
struct SystemCallCounter::Shared {
  std::atomic<long> thread{syscall(SYS_gettid)};
  std::atomic<int> number{kAny};
  std::atomic<int> calls{0};
};

SystemCallCounter::SystemCallCounter() : shared_(new (map(page_size()).low) Shared) {
  const auto reply = [shared = shared_](const seccomp_notif& call, seccomp_notif_resp& response) {
    const int number = shared->number;
    if (call.pid == shared->thread && (number == kAny || number == call.data.nr)) ++shared->calls;
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  };
  supervise({SYS_exit_group}, SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, reply);
  CHECK_THAT(count([] { syscall(SYS_getppid); }, SYS_getppid), ==, 1);
}

int SystemCallCounter::count(Callback body, int number) {
  shared_->number = number;
  shared_->calls = 0;
  body();
  return shared_->calls;
}

}  // namespace sigwalk::test
