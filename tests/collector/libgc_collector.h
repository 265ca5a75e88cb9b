// libgc in incremental mode, with mprotect write barriers.

#ifndef SIGWALK_TESTS_COLLECTOR_LIBGC_COLLECTOR_H_
#define SIGWALK_TESTS_COLLECTOR_LIBGC_COLLECTOR_H_

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <cstdlib>

#include <gc/gc.h>

#include "tests/collector/collector.h"
#include "tests/support/pages.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {

// It must live on a stack, where libgc finds its pointers.
class LibgcCollector final : public Collector {
 public:
  LibgcCollector() {
    setenv("GC_USE_GETWRITEWATCH", "0", 1);  // Barriers, not the kernel's soft-dirty bits.
    setenv("GC_MARKERS", "1", 1);
    GC_set_no_dls(1);  // Scanning static data would take most of the time.
    GC_INIT();
    GC_allow_register_threads();
    GC_enable_incremental();
    CHECK(GC_incremental_protection_needs() != GC_PROTECTS_NONE);
    for (auto& object : objects_) object = static_cast<std::uintptr_t*>(GC_MALLOC(page_size()));
  }

  void run_attached(Callback body) override {
    GC_stack_base base{};
    CHECK(GC_get_stack_base(&base) == GC_SUCCESS && GC_register_my_thread(&base) == GC_SUCCESS);
    body();
    GC_unregister_my_thread();
  }

  // Too large for the thread's own free lists, which need no lock.
  void allocate() override { CHECK(GC_MALLOC(1024) != nullptr); }

  void collect() override { GC_gcollect(); }

  void run_locked(Callback body) override {
    const auto call = [](void* callback) -> void* {
      (*static_cast<Callback*>(callback))();
      return nullptr;
    };
    GC_call_with_alloc_lock(call, &body);
  }

  std::uintptr_t touch(std::size_t page) override {
    *objects_[page] = page;
    return *objects_[page];
  }

  [[nodiscard]] int stop_signal() const override { return GC_get_suspend_signal(); }
  [[nodiscard]] int resume_signal() const override { return GC_get_thr_restart_signal(); }

 private:
  volatile std::uintptr_t* objects_[kPages] = {};
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_COLLECTOR_LIBGC_COLLECTOR_H_
