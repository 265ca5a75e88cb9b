#ifndef SIGWALK_TESTS_SUPPORT_CALLBACK_H_
#define SIGWALK_TESTS_SUPPORT_CALLBACK_H_

namespace sigwalk::test {

// A reference to a callable. std::function needs the C++ runtime, which Debian's
// musl lacks.
class Callback {
 public:
  template <class Function>
  Callback(const Function& function)
      : function_(&function),
        call_([](const void* erased) { (*static_cast<const Function*>(erased))(); }) {}

  void operator()() const { call_(function_); }

 private:
  const void* function_;
  void (*call_)(const void*);
};

// Put after a call, to keep the caller's frame on the stack during it.
inline void no_tail_call() { asm volatile("" ::: "memory"); }

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_CALLBACK_H_
