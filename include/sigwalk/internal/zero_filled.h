// Static storage for a large object whose initial state is all zeros.
//
// Declaring the object itself is not enough. Once it is too large for the
// compiler to evaluate its constructor, it silently gets one that runs at
// start-up, and wipes whatever an earlier walk or registration put there.

#ifndef SIGWALK_INTERNAL_ZERO_FILLED_H_
#define SIGWALK_INTERNAL_ZERO_FILLED_H_

#include <cstddef>
#include <new>
#include <type_traits>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The agent of `sigwalk record` must be able to unmap these objects, and so cannot have them in its
// image: collectors read all of that. So there each is a model of itself at this scale, and the
// agent says where the real one lies.
#ifdef SIGWALK_INTERNAL_MODEL_SCALE
inline constexpr std::size_t kModelScale = SIGWALK_INTERNAL_MODEL_SCALE;
void* object_of_model(void* model) noexcept;
#else
inline constexpr std::size_t kModelScale = 1;
[[gnu::always_inline]] inline void* object_of_model(void* model) noexcept { return model; }
#endif

template <class T>
class ZeroFilled {
 public:
  static_assert(std::is_trivially_destructible_v<T>);

  T* get() noexcept { return std::launder(static_cast<T*>(object_of_model(bytes_))); }
  T* operator->() noexcept { return get(); }

 private:
  alignas(T) unsigned char bytes_[(sizeof(T) + kModelScale - 1) / kModelScale];
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ZERO_FILLED_H_
