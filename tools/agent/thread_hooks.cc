#include "tools/agent/thread_hooks.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>

#include <cstdlib>
#include <new>

#include "tools/agent/agent.h"
#include "tools/agent/next.h"

namespace sigwalk::tool {
namespace {

Next<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> next_pthread_create(
    "pthread_create");

bool is_only_hook = false;

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

ThreadStart take(void* boxed) {
  const ThreadStart start = *static_cast<ThreadStart*>(boxed);
  std::free(boxed);
  return start;
}

void* run_sampled(void* boxed) {
  const auto [routine, argument] = take(boxed);
  sample_this_thread();
  return routine(argument);  // A tail call, which keeps the agent out of the profile.
}

// Left to itself the Sampler finds a thread late, and perhaps with the signal blocked.
int create_sampled_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start) {
  auto* const create = next_pthread_create.get();
  start_watcher();
  void* const boxed = is_sampling() && !is_starting_watcher() ? std::malloc(sizeof start) : nullptr;
  if (boxed == nullptr) return create(thread, attributes, start.routine, start.argument);
  const int error = create(thread, attributes, run_sampled, new (boxed) ThreadStart(start));
  if (error != 0) std::free(boxed);
  return error;
}

const link_map* module_at(const void* address) {
  dl_find_object found;
  return _dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

// Now, because dlsym takes the loader's lock, and the watcher is made under the Sampler's.
[[gnu::constructor(101)]] void find_pthread_create() {
  const void* const first = dlsym(RTLD_DEFAULT, "pthread_create");
  const void* const next = reinterpret_cast<void*>(next_pthread_create.get());
  is_only_hook = module_at(first) == module_at(&is_only_hook) &&
                 module_at(next) == module_at(gnu_get_libc_version());
}

}  // namespace

bool has_other_thread_hook() { return !is_only_hook; }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*routine)(void*), void* argument) noexcept {
  return create_sampled_thread(thread, attributes, {routine, argument});
}

}  // namespace sigwalk::tool
