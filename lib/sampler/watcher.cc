// Linux tells no one of a new thread, library or signal handler, so a run has a thread that polls.

#include <utility>

#include "lib/errors.h"
#include "lib/sampler/sampler_run.h"

namespace sigwalk::internal {
namespace {

constexpr nanoseconds kWatchPeriod = std::chrono::milliseconds(10);

// Of all runs. Guarded by the state lock.
std::size_t watchers = 0;

// Listing the threads and reading their clocks takes a microsecond or two for each, so the more
// there are, the longer the watcher waits between listings. Their number is cheap to read, and
// misses only a birth that comes together with an exit.
class ListingPace {
 public:
  bool is_due(std::size_t threads, std::uint64_t samples) {
    using std::chrono::microseconds;
    const microseconds wait_per_thread(threads != threads_ ? 20 : samples != samples_ ? 100 : 800);
    const nanoseconds time = now();
    if (time - listed_at_ < wait_per_thread * threads) return false;
    listed_at_ = time;
    threads_ = threads;
    samples_ = samples;
    return true;
  }

 private:
  nanoseconds listed_at_{0};
  std::size_t threads_ = 0;
  std::uint64_t samples_ = 0;
};

}  // namespace

// It takes none of the host's signals. Ours it takes, so as to answer handshakes.
std::error_code SamplerRun::start_watcher() {
  if (watcher_) return {};
  const bool can_be_named = !proc_has_other_ids();  // libc names a thread by its id in /proc.
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, options_.signal);
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t watcher;
  const auto start = [](void* run) -> void* {
    static_cast<SamplerRun*>(run)->watch();
    return nullptr;
  };
  const int error = pthread_create(&watcher, nullptr, start, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) return {error, std::generic_category()};
  if (can_be_named) pthread_setname_np(watcher, "sigwalk");
  watcher_ = watcher;
  return {};
}

std::error_code SamplerRun::look_for_threads(CoveredThreads::Since since) {
  const std::error_code error = thread_list_.read(listed_);
  threads_.remove_exited(listed_);
  for (const pid_t tid : listed_) {
    if (options_.all_threads && !threads_.knows(tid)) threads_.add(tid, since);
  }
  return error;
}

// Whether it found a new library.
bool SamplerRun::refresh() {
  bool has_added = false;
  const auto on_added = [&](const AddedModule&) { has_added = true; };
  return options_.use_tables && !refresh_tables(*tables_, on_added) && has_added;
}

void SamplerRun::wait_and_refresh() {
  const nanoseconds deadline = now() + kWatchPeriod;
  while (watcher_bell_.wait_until(
      deadline, [&] { return is_silent_ || early_refresh_ == Refresh::wanted; })) {
    if (is_silent_) return;
    early_refresh_ = refresh() ? Refresh::allowed : Refresh::in_vain;
    if (now() >= deadline) return;
  }
  early_refresh_ = Refresh::allowed;
  refresh();
}

// Sends signals only while they reach us, and says whether they do.
bool SamplerRun::check_signal() {
  const bool is_ours = signal_reaches_us(options_.signal);
  if (is_ours == threads_.is_sending()) return is_ours;
  const auto lock = lock_state();
  threads_.set_sending(is_ours);
  if (!is_ours) results_->counters.signal_lost = true;
  return is_ours;
}

void SamplerRun::watch() {
  constexpr unsigned kRoundsPerExitCheck = 16;
  ListingPace pace;
  auto lock = lock_state();
  ++watchers;
  attempt([&] { return remove_this_thread(); });
  bool takes_signal = true;
  for (unsigned round = 1;; ++round) {
    lock.unlock();
    wait_and_refresh();
    // The host's own signals should go to the host's own threads.
    if (!is_silent_ && check_signal() != takes_signal) {
      takes_signal = !takes_signal;
      change_mask(takes_signal ? SIG_UNBLOCK : SIG_BLOCK, signal_bit(options_.signal));
    }
    lock.lock();
    if (is_silent_) break;
    const std::size_t count = thread_list_.count();
    if (pace.is_due(count, results_->counters.samples + results_->counters.dropped)) {
      attempt([&] { return look_for_threads(CoveredThreads::Since::birth); });
      settle_removed_threads();
      threads_.read_clocks();
    }
    // A process ends with its last thread, which must not be kept waiting for watchers.
    if (round % kRoundsPerExitCheck == 0 && count == 1 + watchers && main_thread_has_exited())
      break;
  }
  --watchers;
}

// A watcher that outlasts the host's threads runs the exit handlers, and so may call stop().
void SamplerRun::wait_for_threads() noexcept {
  auto lock = lock_state();
  const std::optional<pthread_t> watcher = std::exchange(watcher_, std::nullopt);
  lock.unlock();
  if (watcher && pthread_equal(*watcher, pthread_self()) == 0) pthread_join(*watcher, nullptr);
  if (!profilers_turn_.is_mine()) const std::lock_guard wait_for_its_callbacks(profilers_turn_);
}

bool SamplerRun::go_on_in_child() noexcept {
  watchers = 0;
  channel_.close();
  threads_.close_in_child();
  thread_list_.close();
  return false;
}

}  // namespace sigwalk::internal
