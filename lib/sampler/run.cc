// A run's beginning and end, and its watcher thread. take_sample.cc has the rest.

#include "lib/sampler/run.h"

#include <unistd.h>

#include <utility>

#include "lib/out_of_memory.h"
#include "lib/signals/errors.h"
#include "lib/uncancellable.h"

namespace sigwalk::internal {
namespace {

using Since = CoveredThreads::Since;

// Linux tells no one of a new thread or library, so the watcher polls.
constexpr nanoseconds kWatchPeriod = std::chrono::milliseconds(10);

pid_t own_tid() { return static_cast<pid_t>(os::thread_id()); }

// The watchers of all runs. Guarded by the library's mutex.
std::size_t& watcher_count() {
  static pid_t process = 0;
  static std::size_t count = 0;
  if (std::exchange(process, getpid()) != getpid()) count = 0;  // Children inherit no threads.
  return count;
}

HandshakeOptions handshake_options(const SamplerOptions& sampler) {
  HandshakeOptions options;
  options.signal = sampler.signal;
  options.runtime = sampler.runtime;
  return options;
}

}  // namespace

Run::Run(const SamplerOptions& options, ModuleHooks hooks, std::shared_ptr<UnwindTables> tables)
    : options_(options),
      hooks_(hooks),
      tables_(tables ? std::move(tables) : std::make_shared<UnwindTables>()),
      channel_(handshake_options(options), hooks) {}

std::error_code Run::load_tables() {
  return options_.use_tables ? tables_->refresh().error : std::error_code();
}

std::error_code Run::begin(std::shared_ptr<SampleRing> ring, std::shared_ptr<Counters> counters) {
  ring_ = std::move(ring);
  counters_ = std::move(counters);
  threads_.emplace(options_, *counters_);
  if (const std::error_code error = claim_signal(options_.signal, Role::sampler, *this))
    return error;
  has_claim_ = true;
  if (const std::error_code error = threads_->settle_source()) return error;
  if (!options_.all_threads) return {};
  // If not even this thread can be covered, an error says more than a count.
  if (const std::error_code error = threads_->add(own_tid(), Since::now)) return error;
  return look_for_threads(Since::now);
}

std::error_code Run::add_this_thread() {
  if (is_finished_) return make_error(Error::not_started);
  change_mask(SIG_UNBLOCK, signal_bit(options_.signal));
  return threads_->add(own_tid(), Since::now);
}

void Run::remove_this_thread() {
  if (is_finished_) return;
  threads_->leave_out(own_tid());
  settle_removed_threads();
}

std::error_code Run::look_for_threads(Since since) {
  const std::error_code error = thread_list_.read(listed_);
  threads_->remove_exited(listed_);
  for (const pid_t tid : listed_) {
    if (options_.all_threads && !threads_->knows(tid)) threads_->add(tid, since);
  }
  return error;
}

// It takes none of the host's signals. Ours it takes, so as to answer handshakes.
std::error_code Run::start_watcher() {
  if (is_finished_) return make_error(Error::not_started);
  if (watcher_) return {};
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, options_.signal);
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t watcher;
  const auto start = [](void* run) -> void* {
    static_cast<Run*>(run)->watch();
    return nullptr;
  };
  const int error = pthread_create(&watcher, nullptr, start, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) return {error, std::generic_category()};
  pthread_setname_np(watcher, "sigwalk");
  watcher_ = watcher;
  return {};
}

void Run::wait_and_refresh() {
  const nanoseconds deadline = now() + kWatchPeriod;
  while (watcher_bell_.wait_until(
      deadline, [&] { return is_finished_ || early_refresh_ == Refresh::wanted; })) {
    if (is_finished_) return;
    early_refresh_ = tables_->refresh().added.empty() ? Refresh::in_vain : Refresh::allowed;
    if (now() >= deadline) return;
  }
  early_refresh_ = Refresh::allowed;
  load_tables();
}

void Run::watch() {
  constexpr unsigned kRoundsPerExitCheck = 16;
  auto lock = lock_library();
  ++watcher_count();
  for (unsigned round = 1;; ++round) {
    lock.unlock();
    wait_and_refresh();
    lock.lock();
    if (is_finished_) break;
    catch_out_of_memory([&] {
      threads_->leave_out(own_tid());
      look_for_threads(Since::birth);
    });
    settle_removed_threads();
    threads_->read_clocks();
    // A process ends with its last thread, which must not be kept waiting for watchers.
    if (round % kRoundsPerExitCheck == 0 && main_thread_has_left_only(watcher_count())) break;
  }
  --watcher_count();
}

void Run::finish() noexcept {
  const std::lock_guard wait_for_first_caller(one_finish_);
  auto lock = lock_library();
  if (is_finished_.exchange(true)) return;
  if (threads_) {
    threads_->read_clocks();
    threads_->remove_all();
  }
  thread_list_.close();
  const bool had_claim = std::exchange(has_claim_, false);
  lock.unlock();

  channel_.close();
  watcher_bell_.ring();
  if (watcher_ && pthread_equal(*watcher_, pthread_self()) == 0) pthread_join(*watcher_, nullptr);
  if (!had_claim) return;
  if (!release_signal(options_.signal, Role::sampler)) {
    kept_for_good_ = shared_from_this();
    return;
  }
  lock.lock();
  settle_removed_threads();
}

// Locks in it may be held by threads that are gone, so it is not freed.
void Run::abandon_in_child() noexcept {
  if (kept_for_good_) return;
  const Uncancellable uncancellable;
  kept_for_good_ = shared_from_this();
  is_finished_ = true;
  if (threads_) threads_->close_in_child();
  thread_list_.close();
  if (has_claim_) drop_claim(options_.signal, Role::sampler);
}

bool Run::survives_fork() noexcept {
  abandon_in_child();
  return false;
}

}  // namespace sigwalk::internal
