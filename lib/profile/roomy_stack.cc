#include "lib/profile/roomy_stack.h"

#include <pthread.h>

#include <csignal>

#include "lib/errors.h"

namespace sigwalk::internal::profile {

std::error_code run_on_roomy_stack(Callback<std::error_code()> work) {
  struct Job {
    Callback<std::error_code()> work;
    std::error_code result;
  } job{work, {}};
  const auto start = [](void* erased) -> void* {
    Job& own = *static_cast<Job*>(erased);
    own.result = attempt(own.work);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  // It inherits the mask, and must take none of the host's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, &job);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) return {error, std::generic_category()};
  pthread_join(thread, nullptr);
  return job.result;
}

}  // namespace sigwalk::internal::profile
