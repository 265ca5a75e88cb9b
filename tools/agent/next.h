#ifndef SIGWALK_TOOLS_AGENT_NEXT_H_
#define SIGWALK_TOOLS_AGENT_NEXT_H_

#include <dlfcn.h>

#include <atomic>

namespace sigwalk::tool {

// The definition that one of ours hides. It may be called before any constructor has run.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  Function* get() {
    if (address_.load(std::memory_order_relaxed) == nullptr) {
      address_.store(dlsym(RTLD_NEXT, name_), std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(address_.load(std::memory_order_relaxed));
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};  // Orders nothing: every thread finds the same.
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_NEXT_H_
