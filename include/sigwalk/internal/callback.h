#ifndef SIGWALK_INTERNAL_CALLBACK_H_
#define SIGWALK_INTERNAL_CALLBACK_H_

#include <utility>

namespace sigwalk::internal {

template <class Signature>
class Callback;

// A reference to a callable, which must outlive it. Unlike std::function it never allocates, and
// its layout does not depend on the standard library, so it can be handed to the compiled library.
template <class Result, class... Arguments>
class Callback<Result(Arguments...)> {
 public:
  template <class Function>
  Callback(const Function& function) noexcept
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_CALLBACK_H_
