// The program that the tests record. Its arguments are steps, which it takes in order.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/record/spin.h"

namespace workload {

[[gnu::noinline]] void burn(long milliseconds) { spin(milliseconds); }

[[gnu::noinline]] void recurse(long depth) {
  depth > 1 ? recurse(depth - 1) : burn(100);
  asm volatile("");  // No tail call.
}

void* burn_with_signals_blocked(void*) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  burn(100);
  return nullptr;
}

void run_thread() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  pthread_t thread;
  pthread_create(&thread, nullptr, burn_with_signals_blocked, nullptr);
  pthread_join(thread, nullptr);
}

void run_plugin(const char* path) {
  void* const plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) std::abort();
  reinterpret_cast<void (*)(long)>(dlsym(plugin, "plugin_entry"))(100);
  dlclose(plugin);
}

// The child takes the remaining steps.
void fork_and_wait() {
  if (fork() == 0) return;
  wait(nullptr);
  _exit(0);
}

void crash() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  __builtin_trap();
}

void exec_with_empty_environment() {
  char* const environment[] = {nullptr};
  execle("/proc/self/exe", "workload", "burn", "30", "_exit", "7", nullptr, environment);
}

}  // namespace workload

int main(int, char** argv) {
  while (*++argv != nullptr) {
    const std::string_view step = *argv;
    const auto number = [&] { return std::atoi(*++argv); };
    if (step == "burn") workload::burn(number());
    if (step == "recurse") workload::recurse(number());
    if (step == "thread") workload::run_thread();
    if (step == "plugin") workload::run_plugin(*++argv);
    if (step == "fork") workload::fork_and_wait();
    if (step == "crash") workload::crash();
    if (step == "exec") workload::exec_with_empty_environment();
    if (step == "close") closefrom(0);
    if (step == "raise") std::raise(number());
    if (step == "_exit") _exit(number());
    if (step == "pause") {
      std::puts("paused");
      std::fflush(stdout);
      while (true) pause();
    }
  }
}
