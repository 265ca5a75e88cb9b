// The library that `sigwalk record` preloads. It keeps a Sampler running in every
// process and thread, and prints nothing: the streams are the program's.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/shm.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>

#include "sigwalk/sampler.h"
#include "tools/agent/post_sample.h"
#include "tools/mailbox.h"

namespace sigwalk::tool {
namespace {

constexpr int kSignal = SamplerOptions().signal;

Mailbox* mailbox = nullptr;

// Null unless it runs. Released by start_sampling() to threads that are already there.
std::atomic<Sampler*> running_sampler{nullptr};

// Held for writing across fork. Other libraries' fork handlers may wait for a new
// thread, so that must not then be waiting for the Sampler, which fork has locked.
pthread_rwlock_t fork_lock{};

// The definition that one of ours hides. It may be called before any constructor has run.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  Function* get() {
    if (address_.load(std::memory_order_relaxed) == nullptr) {
      address_.store(dlsym(RTLD_NEXT, name_), std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(address_.load(std::memory_order_relaxed));
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};  // Orders nothing: every thread finds the same.
};

using SetMask = int(int, const sigset_t*, sigset_t*);
Next<SetMask> next_sigprocmask("sigprocmask");
Next<SetMask> next_pthread_sigmask("pthread_sigmask");
Next<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> next_pthread_create(
    "pthread_create");

Mailbox* attach_mailbox() {
  const char* const variable = std::getenv(kMailboxVariable);
  if (variable == nullptr) return nullptr;
  const int id = std::atoi(variable);
  // The recorder may be long gone, and the id another segment's.
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Mailbox)) return nullptr;
  auto* const attached = static_cast<Mailbox*>(shmat(id, nullptr, 0));
  if (reinterpret_cast<std::intptr_t>(attached) == -1) return nullptr;
  if (attached->magic == Mailbox::kMagic) return attached;
  shmdt(attached);
  return nullptr;
}

void start_sampling() {
  // Never destroyed, so that exit handlers are sampled too.
  alignas(Sampler) static char storage[sizeof(Sampler)];
  static auto* const sampler = new (storage) Sampler;

  // That also lets the Sampler's own thread pass through pthread_create below.
  running_sampler.store(nullptr, std::memory_order_relaxed);
  if (mailbox->is_closed.load(std::memory_order_relaxed)) return;
  const int saved_errno = errno;
  SamplerOptions options;
  options.period = std::chrono::nanoseconds(mailbox->period_nanoseconds);
  options.max_depth = kMaxDepth;
  options.on_sample = [](void*, const Sample& sample) { post_sample(*mailbox, sample); };
  if (sampler->start(options)) {
    mailbox->samplers_failed.fetch_add(1, std::memory_order_relaxed);
  } else {
    sampler->add_this_thread();  // The signal may have been blocked across exec.
    mailbox->samplers_started.fetch_add(1, std::memory_order_relaxed);
    running_sampler.store(sampler, std::memory_order_release);
  }
  errno = saved_errno;
}

[[gnu::constructor]] void start_agent() {
  const int saved_errno = errno;
  // Now, because handlers set masks and dlsym is not for handlers.
  next_sigprocmask.get();
  next_pthread_sigmask.get();
  mailbox = attach_mailbox();
  if (mailbox != nullptr) {
    remember_program();
    start_sampling();
    // After start(), so as to run after the library's own handlers.
    pthread_atfork([] { pthread_rwlock_wrlock(&fork_lock); },
                   [] { pthread_rwlock_unlock(&fork_lock); },
                   [] {
                     start_sampling();
                     pthread_rwlock_init(&fork_lock, nullptr);
                   });
  }
  errno = saved_errno;
}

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
  if (pthread_rwlock_tryrdlock(&fork_lock) == 0) {
    if (Sampler* const sampler = running_sampler.load(std::memory_order_acquire))
      sampler->add_this_thread();
    pthread_rwlock_unlock(&fork_lock);
  }
  return routine(argument);  // A tail call, which keeps the agent out of the profile.
}

// Left to itself the Sampler finds a thread late, and perhaps with the signal blocked.
int create_sampled_thread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start) {
  auto* const create = next_pthread_create.get();
  void* const boxed =
      running_sampler.load(std::memory_order_acquire) ? std::malloc(sizeof start) : nullptr;
  if (boxed == nullptr) return create(thread, attributes, start.routine, start.argument);
  const int error = create(thread, attributes, run_sampled, new (boxed) ThreadStart(start));
  if (error != 0) std::free(boxed);
  return error;
}

// Programs that block every signal do not mean ours. One that names it and not
// SIGWINCH, which is as harmless, does.
int set_mask_sparing_ours(SetMask* set_mask, int how, const sigset_t* set, sigset_t* before) {
  if (set == nullptr || how == SIG_UNBLOCK || sigismember(set, SIGWINCH) != 1 ||
      running_sampler.load(std::memory_order_relaxed) == nullptr) {
    return set_mask(how, set, before);
  }
  sigset_t spared = *set;
  sigdelset(&spared, kSignal);
  return set_mask(how, &spared, before);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  return create_sampled_thread(thread, attributes, {routine, argument});
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  return set_mask_sparing_ours(next_pthread_sigmask.get(), how, set, before);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  return set_mask_sparing_ours(next_sigprocmask.get(), how, set, before);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace sigwalk::tool
