#include "tools/agent/agent.h"

#include <pthread.h>
#include <sys/shm.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>

#include "sigwalk/sampler.h"
#include "tools/agent/imports.h"
#include "tools/agent/library_hooks.h"
#include "tools/agent/mask_hooks.h"
#include "tools/agent/post_sample.h"
#include "tools/agent/thread_hooks.h"
#include "tools/mailbox.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __tsan_init();

namespace sigwalk::tool {
namespace {

Mailbox* mailbox = nullptr;

// Null unless it runs. Released by start_sampling() to threads that are already there.
std::atomic<Sampler*> running_sampler{nullptr};

// A child of vfork shares the Sampler, and would end it by using it. Set before running_sampler.
pid_t sampled_process = 0;

// `wanted` is a request that is still to be met. A thread stores it and then loads
// running_sampler; start_sampling() stores that and then loads this. A fence in each makes one
// see the other. Handlers do not use it.
enum class Watcher { needless, wanted, started };
std::atomic<Watcher> watcher{Watcher::needless};

[[gnu::tls_model("initial-exec")]] thread_local bool is_inside_watch = false;

template <class Use>
void with_sampler(Use use) {
  const int saved_errno = errno;
  Sampler* const sampler = running_sampler.load(std::memory_order_acquire);
  if (sampler != nullptr && sampled_process == getpid()) use(*sampler);
  errno = saved_errno;
}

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

// The child of a fork has its parent's answer, unless there are new libraries: those
// may be bound past the hooks, by RTLD_DEEPBIND.
bool can_watcher_wait() {
  static const bool could_at_start =
      can_notice_libraries() && !has_other_thread_hook() && !imports_call_for_watcher();
  return could_at_start && !has_loaded_libraries();
}

void count_failure() { mailbox->samplers_failed.fetch_add(1, std::memory_order_relaxed); }

void start_sampling() {
  // Never destroyed, so that exit handlers are sampled too.
  alignas(Sampler) static char storage[sizeof(Sampler)];
  static auto* const sampler = new (storage) Sampler;

  running_sampler.store(nullptr, std::memory_order_relaxed);
  watcher = Watcher::needless;
  if (mailbox->is_closed.load(std::memory_order_relaxed)) return;
  const int saved_errno = errno;
  SamplerOptions options;
  options.period = std::chrono::nanoseconds(mailbox->period_nanoseconds);
  options.max_depth = kMaxDepth;
  // We start before the program, so we cannot see what alternate stacks it will have.
  options.handler_stack = HandlerStack::interrupted;
  options.on_sample = [](void*, const Sample& sample) { post_sample(*mailbox, sample); };
  if (sampler->start_unwatched(options)) {
    count_failure();
  } else {
    sampler->add_this_thread();  // The signal may have been blocked across exec.
    mailbox->samplers_started.fetch_add(1, std::memory_order_relaxed);
    sampled_process = getpid();
    running_sampler.store(sampler, std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (watcher == Watcher::wanted || sampler->stats().threads > 1 || !can_watcher_wait()) {
      start_watcher();
    }
  }
  errno = saved_errno;
}

[[gnu::constructor]] void start_agent() {
  const int saved_errno = errno;
  mailbox = attach_mailbox();
  if (mailbox != nullptr && __tsan_init != nullptr) {
    // ThreadSanitizer holds signals back until the stack has changed, reports our copies as races,
    // and dies if a new thread calls libc before it does.
    count_failure();
  } else if (mailbox != nullptr) {
    remember_program();
    remember_libraries();
    start_sampling();
    // The library leaves a child's Sampler stopped. To start it again is up to its user.
    pthread_atfork(nullptr, nullptr, start_sampling);
  }
  errno = saved_errno;
}

}  // namespace

bool is_sampling() { return running_sampler.load(std::memory_order_relaxed) != nullptr; }

void sample_this_thread() {
  with_sampler([](Sampler& sampler) { sampler.add_this_thread(); });
}

void start_watcher() {
  Watcher seen = Watcher::needless;
  watcher.compare_exchange_strong(seen, Watcher::wanted);
  if (seen == Watcher::started || is_inside_watch) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!is_sampling()) return;
  // The program's handlers may fork or jump, and must not do so under our locks.
  sigset_t all;
  sigfillset(&all);
  const sigset_t mask = exchange_signal_mask(all);
  with_sampler([](Sampler& sampler) {
    is_inside_watch = true;
    if (!sampler.watch()) watcher = Watcher::started;
    is_inside_watch = false;
  });
  exchange_signal_mask(mask);
}

bool has_watcher() { return watcher == Watcher::started; }

bool is_starting_watcher() { return is_inside_watch; }

}  // namespace sigwalk::tool
