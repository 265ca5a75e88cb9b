// Static storage for a large object whose initial state is all zeros.
//
// Declaring the object itself is not enough. Once it is too large for the
// compiler to evaluate its constructor, it silently gets one that runs at
// start-up, and wipes whatever an earlier walk or registration put there.

#ifndef SIGWALK_INTERNAL_ZERO_FILLED_H_
#define SIGWALK_INTERNAL_ZERO_FILLED_H_

#include <new>
#include <type_traits>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

template <class T>
class ZeroFilled {
 public:
  static_assert(std::is_trivially_destructible_v<T>);

  T* get() noexcept { return std::launder(reinterpret_cast<T*>(bytes_)); }
  T* operator->() noexcept { return get(); }

 private:
  alignas(T) unsigned char bytes_[sizeof(T)];
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ZERO_FILLED_H_
