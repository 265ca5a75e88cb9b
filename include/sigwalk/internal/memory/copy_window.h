// Room for the kernel's copy of foreign memory. A window worth a system call
// does not fit the stack budget, so it is borrowed from a pool. A walk that
// finds the pool empty does not wait: it makes do with a small one of its own.

#ifndef SIGWALK_INTERNAL_MEMORY_COPY_WINDOW_H_
#define SIGWALK_INTERNAL_MEMORY_COPY_WINDOW_H_

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class CopyWindow {
 public:
  static constexpr std::size_t kPoolSize = 32;
  static constexpr std::size_t kPooledSize = std::size_t{32} << 10;

  struct Buffer {
    void* data;
    std::size_t size;
  };

  // Not defaulted, which would let `CopyWindow{}` call memset.
  CopyWindow() noexcept {}  // NOLINT(modernize-use-equals-default)
  CopyWindow(const CopyWindow&) = delete;
  CopyWindow& operator=(const CopyWindow&) = delete;

  ~CopyWindow() {
    if (index_ != kPoolSize) borrowers[index_].store(0, std::memory_order_release);
  }

  Buffer buffer() noexcept {
    if (index_ == kPoolSize) index_ = borrow();
    if (index_ == kPoolSize) return {small_, sizeof small_};
    return {pool->windows[index_], kPooledSize};
  }

 private:
  // A window lent to this very address was left by a walk that siglongjmp ended.
  std::size_t borrow() noexcept {
    for (std::size_t index = 0; index < kPoolSize; ++index) {
      Address borrower = borrowers[index].load(std::memory_order_relaxed);
      if ((borrower == 0 || borrower == address_of(this)) &&
          borrowers[index].compare_exchange_strong(borrower, address_of(this),
                                                   std::memory_order_acquire)) {
        return index;
      }
    }
    return kPoolSize;
  }

  // Returning a window releases its last reads, and borrowing acquires them, so
  // the next copy, by another thread or a handler on this one, comes after.
  static inline std::atomic<Address> borrowers[kPoolSize] = {};
  struct Pool {
    alignas(64) Address windows[kPoolSize][kPooledSize / kWordSize];
  };
  static inline ZeroFilled<Pool> pool;

  std::size_t index_ = kPoolSize;
  Address small_[32];
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_COPY_WINDOW_H_
