// Linux tells no one of a new thread or signal handler, so a run has a thread that polls.

#include <algorithm>
#include <utility>

#include "lib/errors.h"
#include "lib/sampler/sampler_run.h"

namespace sigwalk::internal {
namespace {

// Of all runs. Guarded by the state lock.
std::size_t watchers = 0;

// How often the watcher works. Waking costs it up to 100 microseconds, and listing the threads up
// to 4 for each, so it does both less often while the host is idle or has many threads. Their
// number is cheap to read, and hides only a birth that comes in one round with an exit.
class Pace {
 public:
  [[nodiscard]] nanoseconds round() const {
    const bool is_idle = now() - stirred_at_ > std::chrono::milliseconds(200);
    return std::chrono::milliseconds(is_idle ? 40 : 10);
  }

  bool is_listing_due(std::size_t threads, std::uint64_t samples) {
    const nanoseconds time = now();
    if (std::exchange(samples_, samples) != samples) stir(time, kBusyWait);
    if (std::exchange(threads_, threads) != threads) stir(time, kChurningWait);
    if (time - listed_at_ < wait_ * threads) return false;
    listed_at_ = time;
    wait_ = kIdleWait;
    return true;
  }

 private:
  // Between two listings, for each thread.
  static constexpr nanoseconds kChurningWait = std::chrono::microseconds(20);
  static constexpr nanoseconds kBusyWait = std::chrono::microseconds(100);
  static constexpr nanoseconds kIdleWait = std::chrono::microseconds(1500);

  void stir(nanoseconds time, nanoseconds wait) {
    stirred_at_ = time;
    wait_ = std::min(wait_, wait);
  }

  nanoseconds stirred_at_ = now();
  nanoseconds listed_at_{0};
  nanoseconds wait_{0};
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

// With the state lock. It sends signals only while they reach us, and says whether they do.
bool SamplerRun::check_signal() {
  const bool is_ours =
      is_silent_ || signal_reaches_us(options_.signal, [&] { return threads_.is_overdue(); });
  threads_.set_sending(is_ours);
  if (!is_ours) results_->counters.signal_lost = true;
  return is_ours;
}

void SamplerRun::watch() {
  constexpr unsigned kRoundsPerExitCheck = 4;
  Pace pace;
  auto lock = lock_state();
  ++watchers;
  attempt([&] { return remove_this_thread(); });
  for (unsigned round = 1;; ++round) {
    lock.unlock();
    watcher_bell_.wait_until(now() + pace.round(), [&] { return is_silent_.load(); });
    lock.lock();
    if (is_silent_) break;
    check_signal();
    const std::size_t count = count_threads();
    if (pace.is_listing_due(count, results_->counters.samples + results_->counters.dropped)) {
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
