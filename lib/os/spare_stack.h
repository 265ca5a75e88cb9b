#ifndef SIGWALK_LIB_OS_SPARE_STACK_H_
#define SIGWALK_LIB_OS_SPARE_STACK_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// A stack for a handler to move to. It is mapped at its first use, with a guard below it.
class SpareStack {
 public:
  static constexpr std::size_t kSize = 256 << 10;

  SpareStack() = default;
  SpareStack(const SpareStack&) = delete;
  SpareStack& operator=(const SpareStack&) = delete;
  ~SpareStack();

  // False, without calling `work`, if there is no memory. Async-signal-safe; one thread at a time.
  bool call(Callback<void()> work);

 private:
  Address low_ = 0;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_SPARE_STACK_H_
