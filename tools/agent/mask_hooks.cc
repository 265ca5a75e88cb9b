#include "tools/agent/mask_hooks.h"

#include <pthread.h>

#include <csignal>

#include "sigwalk/sampler.h"
#include "tools/agent/agent.h"
#include "tools/agent/next.h"

namespace sigwalk::tool {
namespace {

using SetMask = int(int, const sigset_t*, sigset_t*);
Next<SetMask> next_sigprocmask("sigprocmask");
Next<SetMask> next_pthread_sigmask("pthread_sigmask");

// Now, because handlers set masks and dlsym is not for handlers.
[[gnu::constructor(101)]] void find_mask_functions() {
  next_sigprocmask.get();
  next_pthread_sigmask.get();
}

// Programs that block every signal do not mean ours. One that names it and not
// SIGWINCH, which is as harmless, does.
int set_mask_sparing_ours(SetMask* set_mask, int how, const sigset_t* set, sigset_t* before) {
  if (set == nullptr || how == SIG_UNBLOCK || sigismember(set, SIGWINCH) != 1 || !is_sampling()) {
    return set_mask(how, set, before);
  }
  sigset_t spared = *set;
  sigdelset(&spared, SamplerOptions().signal);
  return set_mask(how, &spared, before);
}

}  // namespace

sigset_t exchange_signal_mask(const sigset_t& mask) {
  sigset_t before;
  next_pthread_sigmask.get()(SIG_SETMASK, &mask, &before);
  return before;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" {

int pthread_sigmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  return set_mask_sparing_ours(next_pthread_sigmask.get(), how, set, before);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* before) noexcept {
  return set_mask_sparing_ours(next_sigprocmask.get(), how, set, before);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace sigwalk::tool
