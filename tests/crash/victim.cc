#include "tests/crash/victim.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include <sigwalk/crash_handler.h>

namespace victim {
namespace {

auto& deaths() {
  static std::map<std::string_view, void (*)()> all;
  return all;
}

}  // namespace

bool is_asleep(long tid) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(tid) + "/stat"), line, '\0');
  return line.empty() || line.find(") S ") != std::string::npos;
}

Death::Death(std::string_view name, void (*die)()) { deaths()[name] = die; }

int* volatile nowhere = nullptr;

[[gnu::noinline]] void store_through_null() { nowhere[4] = 1; }

void start_thread(const char* name, const std::function<void()>& body, bool spins) {
  std::atomic<long> tid{0};
  std::thread([&tid, name, body] {
    pthread_setname_np(pthread_self(), name);
    tid = syscall(SYS_gettid);
    body();
  }).detach();
  while (tid == 0 || !(spins || is_asleep(tid))) usleep(100);
}

[[gnu::noinline]] void sleep_forever() {
  for (;;) pause();
}

// A report borrows SIGURG, which this thread does not take.
void exit_once_a_report_begins() {
  block_all_signals();
  for (struct sigaction action{}; action.sa_handler == SIG_DFL; usleep(100))
    sigaction(SIGURG, nullptr, &action);
  std::exit(0);
}

void block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

void say(std::string_view text) {
  if (write(STDOUT_FILENO, text.data(), text.size()) < 0) _exit(1);
}

}  // namespace victim

// Deaths whose names begin with "own_" install the handler themselves, or do without.
int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (name.substr(0, 4) != "own_" && sigwalk::install_crash_handler()) return 2;
  victim::deaths().at(name)();
  return 0;
}
