// The program that the tests record. Its arguments are steps, which it takes in order.

#include <dlfcn.h>
#include <fcntl.h>
#include <iconv.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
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
  pthread_setname_np(pthread_self(), "worker");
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

void* plugin = nullptr;

void load(const char* path) {
  plugin = dlopen(path, RTLD_NOW);
  if (plugin == nullptr) std::abort();
}

void load_from_memfd(const char* path) {
  const int copy = memfd_create("copy.so", 0);
  if (sendfile(copy, open(path, O_RDONLY), nullptr, INT_MAX) < 0) std::abort();
  load(("/proc/self/fd/" + std::to_string(copy)).c_str());
}

void call_plugin() { reinterpret_cast<void (*)(long)>(dlsym(plugin, "plugin_entry"))(100); }

void run_plugin(const char* path) {
  load(path);
  call_plugin();
  dlclose(plugin);
}

// Runs a copy of the plug-in's code that is in no module, and says where it is.
void run_generated_code() {
  constexpr std::size_t kSize = 64;
  void* const code =
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(code, dlsym(plugin, "plugin_count"), kSize);
  __builtin___clear_cache(static_cast<char*>(code), static_cast<char*>(code) + kSize);
  for (const long end = thread_microseconds() + 100'000; thread_microseconds() < end;) {
    reinterpret_cast<void (*)()>(code)();
  }
  dprintf(STDOUT_FILENO, "%d %p\n", getpid(), code);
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
    if (step == "convert") workload::convert_text();
    if (step == "plugin") workload::run_plugin(*++argv);
    if (step == "load") workload::load(*++argv);
    if (step == "memfd") workload::load_from_memfd(*++argv);
    if (step == "call") workload::call_plugin();
    if (step == "generate") workload::run_generated_code();
    if (step == "system" && std::system(*++argv) != 0) std::abort();
    if (step == "chdir" && chdir(*++argv) != 0) std::abort();
    if (step == "fork") workload::fork_and_wait();
    if (step == "spawn" && fork() == 0) _exit(0);
    if (step == "vfork") workload::load_library_in_vfork_child();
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
