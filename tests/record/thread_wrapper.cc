// A program that wraps pthread_create under a lock of its own.

#include <dlfcn.h>
#include <pthread.h>

#include <mutex>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*routine)(void*), void* argument) noexcept {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  auto* const create = reinterpret_cast<decltype(pthread_create)*>(dlsym(RTLD_NEXT, __func__));
  return create(thread, attributes, routine, argument);
}

int main() {
  const auto do_nothing = [](void*) -> void* { return nullptr; };
  pthread_t thread;
  if (pthread_create(&thread, nullptr, do_nothing, nullptr) != 0) return 1;
  return pthread_join(thread, nullptr);
}
