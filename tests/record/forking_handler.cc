// Preloaded, it raises a signal as the watcher is named, under every lock. The handler forks.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

extern "C" int pthread_setname_np(pthread_t, const char*) noexcept {
  struct sigaction action {};
  action.sa_handler = [](int) {
    alarm(10);
    if (fork() == 0) _exit(0);
    wait(nullptr);
    dprintf(STDOUT_FILENO, "forked\n");
  };
  sigaction(SIGUSR1, &action, nullptr);
  return std::raise(SIGUSR1);
}
