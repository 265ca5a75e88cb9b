// What the recipes' tests need of a garbage collector. One to a process.

#ifndef SIGWALK_TESTS_COLLECTOR_COLLECTOR_H_
#define SIGWALK_TESTS_COLLECTOR_COLLECTOR_H_

#include <cstddef>
#include <cstdint>

#include "tests/support/callback.h"

namespace sigwalk::test {

class Collector {
 public:
  static constexpr std::size_t kPages = 4;

  // The thread that makes the collector is attached already. One more may be.
  virtual void run_attached(Callback body) = 0;

  // These three take the collector's lock. A collection raises every barrier.
  virtual void allocate() = 0;
  virtual void collect() = 0;
  virtual void run_locked(Callback body) = 0;

  // Uses a managed object in a way that hits its barrier. It holds its page's number.
  virtual std::uintptr_t touch(std::size_t page) = 0;

  [[nodiscard]] virtual int stop_signal() const = 0;
  [[nodiscard]] virtual int resume_signal() const = 0;

 protected:
  ~Collector() = default;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_COLLECTOR_COLLECTOR_H_
