// The functions that the agent's own hide. The agent calls them past its hooks.

#ifndef SIGWALK_TOOLS_AGENT_LIBC_H_
#define SIGWALK_TOOLS_AGENT_LIBC_H_

#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <threads.h>

#include <atomic>
#include <csignal>

namespace sigwalk::tool {

// It may be called before any constructor has run.
template <class Function>
struct Next {
  Function* get() {
    if (address.load(std::memory_order_relaxed) == nullptr) {
      address.store(dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(address.load(std::memory_order_relaxed));
  }

  template <class... Arguments>
  [[gnu::always_inline]] auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

  const char* name;
  std::atomic<void*> address{nullptr};  // Orders nothing: every thread finds the same.
};

using Action = struct sigaction;
using SetMask = int(int, const sigset_t*, sigset_t*);
using SetHandler = sighandler_t(int, sighandler_t);

inline struct Libc {
  // dlsym is not for handlers, which call most of these, and it clears the program's dlerror().
  void find_all() {
    const auto find = [](auto&... functions) { (functions.get(), ...); };
    find(checked_longjmp, longjmp, setcontext, swapcontext, sysv_signal, mlockall, prctl, prlimit,
         pthread_create, pthread_sigmask, setrlimit, sigaction, sigaltstack, signal, sigprocmask,
         syscall, thrd_create);
    dlerror();  // musl lacks some, and would keep the complaint for the program.
  }

  Next<void(void*, int)> checked_longjmp{"__longjmp_chk"};
  Next<void(void*, int)> longjmp{"longjmp"};
  Next<int(const void*)> setcontext{"setcontext"};
  Next<int(void*, const void*)> swapcontext{"swapcontext"};
  Next<SetHandler> sysv_signal{"__sysv_signal"};
  Next<int(int)> mlockall{"mlockall"};
  Next<int(int, ...)> prctl{"prctl"};
  Next<int(pid_t, int, const rlimit*, rlimit*)> prlimit{"prlimit"};
  Next<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> pthread_create{
      "pthread_create"};
  Next<SetMask> pthread_sigmask{"pthread_sigmask"};
  Next<int(int, const rlimit*)> setrlimit{"setrlimit"};
  Next<int(int, const Action*, Action*)> sigaction{"sigaction"};
  Next<int(const stack_t*, stack_t*)> sigaltstack{"sigaltstack"};
  Next<SetHandler> signal{"signal"};
  Next<SetMask> sigprocmask{"sigprocmask"};
  Next<long(long, ...)> syscall{"syscall"};
  Next<int(thrd_t*, thrd_start_t, void*)> thrd_create{"thrd_create"};
} libc;

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_LIBC_H_
