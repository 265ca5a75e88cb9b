// A library whose constructor, and so whose fork handlers, come before the agent's.

#include <pthread.h>
#include <semaphore.h>

#include <cstdlib>
#include <string_view>

#include "tests/record/spin.h"

namespace early {

pthread_t thread;
sem_t is_running;
sem_t may_burn;

void* burn(void*) {
  sem_post(&is_running);
  while (sem_wait(&may_burn) != 0) continue;
  spin(100);
  return nullptr;
}

void start_thread() {
  sem_init(&is_running, 0, 0);
  sem_init(&may_burn, 0, 0);
  pthread_create(&thread, nullptr, burn, nullptr);
  while (sem_wait(&is_running) != 0) continue;
}

void run_thread() {
  sem_post(&may_burn);
  pthread_join(thread, nullptr);
}

// $EARLY_THREAD says when the thread starts.
[[gnu::constructor]] void arrange_thread() {
  const char* const variable = std::getenv("EARLY_THREAD");
  const std::string_view when = variable != nullptr ? variable : "";
  if (when == "constructor") start_thread();
  if (when == "parent") pthread_atfork(nullptr, start_thread, nullptr);
  if (when == "child") pthread_atfork(nullptr, nullptr, start_thread);
}

}  // namespace early
