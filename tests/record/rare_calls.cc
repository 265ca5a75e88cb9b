// Programs that need the watcher from their start. Each is linked by itself, as `main`, so
// that it imports only what it calls.

#include <aio.h>
#include <fcntl.h>
#include <iconv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>

#include <csignal>
#include <cstddef>
#include <iterator>

#include "tests/record/spin.h"

namespace rare {

sem_t has_burnt;

[[gnu::noinline]] void burn() { spin(100); }

}  // namespace rare

extern "C" {

int c11_thread() {
  const auto work = [](void*) {
    rare::burn();
    return 0;
  };
  thrd_t thread;
  return thrd_create(&thread, work, nullptr) != thrd_success ? 1 : thrd_join(thread, nullptr);
}

int notification_thread() {
  sem_init(&rare::has_burnt, 0, 0);
  char byte;
  aiocb64 request{};
  request.aio_fildes = open("/dev/zero", O_RDONLY);
  request.aio_buf = &byte;
  request.aio_nbytes = 1;
  request.aio_sigevent.sigev_notify = SIGEV_THREAD;
  request.aio_sigevent.sigev_notify_function = [](sigval) {
    rare::burn();
    sem_post(&rare::has_burnt);
  };
  if (aio_read64(&request) != 0) return 1;
  while (sem_wait(&rare::has_burnt) != 0) continue;
  return 0;
}

// A new thread is fatal by the time that libc loads a library.
int sandbox() {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 1, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return 1;
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 1;
  (void)iconv_open("UTF-7", "UTF-8");
  rare::burn();
  return 0;
}

}  // extern "C"
