// A collector with the Memory Pool System's dangers: PROT_NONE read barriers, a lock
// that the fault handler takes, and signals that stop the world. Its handlers block
// nothing on a profiler's behalf. An object behind a barrier holds junk.

#ifndef SIGWALK_TESTS_COLLECTOR_BARRIER_COLLECTOR_H_
#define SIGWALK_TESTS_COLLECTOR_BARRIER_COLLECTOR_H_

#include <semaphore.h>
#include <sys/mman.h>

#include <atomic>
#include <mutex>
#include <optional>

#include <sigwalk/collector.h>

#include "tests/collector/collector.h"
#include "tests/collector/target.h"

namespace sigwalk::test {

class BarrierCollector final : public Collector {
 public:
  BarrierCollector() {
    instance = this;
    sem_init(&has_stopped_, 0, 0);
    install(SIGSEGV, [](int, siginfo_t* info, void*) { instance->on_barrier(info->si_addr); });
    install(stop_signal(), [](int, siginfo_t*, void*) { instance->on_stop(); });
    install(resume_signal(), [](int, siginfo_t*, void*) {});
    CHECK(!block_during_handlers(resume_signal(), {stop_signal()}));
  }

  void run_attached(Callback body) override {
    run_locked([&] { second_ = pthread_self(); });
    body();
    run_locked([&] { second_.reset(); });
  }

  void allocate() override {
    run_locked([] {});
  }

  void collect() override {
    with_world_stopped([&] {
      protect(heap_, PROT_READ | PROT_WRITE);
      for (std::size_t page = 0; page < kPages; ++page) object(page) = ~page;
      protect(heap_, PROT_NONE);
    });
  }

  void run_locked(Callback body) override {
    const std::lock_guard lock(mutex_);
    body();
  }

  std::uintptr_t touch(std::size_t page) override { return object(page); }

  [[nodiscard]] int stop_signal() const override { return SIGXFSZ; }
  [[nodiscard]] int resume_signal() const override { return SIGXCPU; }

 private:
  static void protect(Region region, int access) {
    CHECK(mprotect(region.low, region.size, access) == 0);
  }

  [[nodiscard]] volatile std::uintptr_t& object(std::size_t page) const {
    return *reinterpret_cast<std::uintptr_t*>(heap_.low + page * page_size());
  }

  void on_barrier(const void* fault) {
    const std::size_t page = (address(fault) - address(heap_.low)) / page_size();
    CHECK(page < kPages);
    with_world_stopped([&] {
      protect({heap_.low + page * page_size(), page_size()}, PROT_READ | PROT_WRITE);
      object(page) = page;
    });
  }

  void with_world_stopped(Callback body) {
    const std::lock_guard lock(mutex_);
    if (!second_) return body();
    const pthread_t other = pthread_equal(first_, pthread_self()) ? *second_ : first_;
    CHECK(pthread_kill(other, stop_signal()) == 0);
    while (sem_wait(&has_stopped_) != 0) CHECK(errno == EINTR);
    body();
    ++resumptions_;
    CHECK(pthread_kill(other, resume_signal()) == 0);
  }

  void on_stop() {
    const int saved_errno = errno;
    sigset_t all_but_resume;
    sigfillset(&all_but_resume);
    sigdelset(&all_but_resume, resume_signal());
    sigdelset(&all_but_resume, SIGALRM);  // The harness's deadline.
    const unsigned before = resumptions_;
    sem_post(&has_stopped_);
    while (resumptions_ == before) sigsuspend(&all_but_resume);
    errno = saved_errno;
  }

  static inline BarrierCollector* instance = nullptr;

  const Region heap_ = map(kPages * page_size());
  std::mutex mutex_;
  const pthread_t first_ = pthread_self();
  std::optional<pthread_t> second_;
  sem_t has_stopped_{};
  std::atomic<unsigned> resumptions_{0};  // Releases the heap to the stopped thread.
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_COLLECTOR_BARRIER_COLLECTOR_H_
