// The program that the tests record. Its arguments are steps, which it takes in order.

#include <dlfcn.h>
#include <iconv.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/record/spin.h"

namespace early {
void run_thread();
}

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

// libc loads the character set's library by itself.
void convert_text() {
  iconv_t converter = iconv_open("UTF-7", "UTF-8");
  for (const long end = thread_microseconds() + 300'000; thread_microseconds() < end;) {
    static char from[1 << 16];
    static char to[4 * sizeof from];
    char* input = from;
    char* output = to;
    std::size_t input_size = sizeof from;
    std::size_t room = sizeof to;
    if (iconv(converter, &input, &input_size, &output, &room) != 0) std::abort();
  }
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

// As a child does that looks up a user before its exec.
void load_library_in_vfork_child() {
  if (vfork() == 0) {                    // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    (void)iconv_open("UTF-7", "UTF-8");  // NOLINT(clang-analyzer-unix.Vfork)
    _exit(0);
  }
  wait(nullptr);
}

void block(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

void exit_with_whether_blocked(int signal) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  _exit(sigismember(&blocked, signal));
}

void print_thread_count() {
  struct stat tasks {};
  stat("/proc/self/task", &tasks);
  dprintf(STDOUT_FILENO, "Threads:\t%d\n", static_cast<int>(tasks.st_nlink - 2));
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
    if (step == "early_thread") early::run_thread();
    if (step == "count_threads") workload::print_thread_count();
    if (step == "convert") workload::convert_text();
    if (step == "plugin") workload::run_plugin(*++argv);
    if (step == "fork") workload::fork_and_wait();
    if (step == "spawn" && fork() == 0) _exit(0);
    if (step == "vfork") workload::load_library_in_vfork_child();
    if (step == "block") workload::block(number());
    if (step == "is_blocked") workload::exit_with_whether_blocked(number());
    if (step == "load" && dlopen(*++argv, RTLD_NOW) == nullptr) std::abort();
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
