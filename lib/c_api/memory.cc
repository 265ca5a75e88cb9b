#include "sigwalk/memory.h"

#include <cerrno>
#include <new>
#include <utility>

#include "sigwalk/c_api.h"
#include "sigwalk/stack_registration.h"

struct sigwalk_registration {  // NOLINT(readability-identifier-naming)
  sigwalk::StackRegistration registration;
};

using sigwalk::Probe;

size_t sigwalk_safe_read(const void* from, void* to, size_t size) {
  return sigwalk::safe_read(from, to, size);
}

bool sigwalk_is_readable(const void* address, size_t size) {
  return sigwalk::is_readable(address, size);
}

bool sigwalk_thread_stack(uintptr_t* low, uintptr_t* high) {
  const auto stack = sigwalk::thread_stack();
  if (stack && low != nullptr) *low = stack->low;
  if (stack && high != nullptr) *high = stack->high;
  return stack.has_value();
}

void sigwalk_forget(const void* address, size_t size) { sigwalk::forget(address, size); }

int sigwalk_current_probe() {
  return sigwalk::current_probe() == Probe::process_vm_readv ? SIGWALK_PROBE_PROCESS_VM_READV
                                                             : SIGWALK_PROBE_RT_SIGPROCMASK;
}

int sigwalk_set_probe(int probe) {
  if (probe != SIGWALK_PROBE_PROCESS_VM_READV && probe != SIGWALK_PROBE_RT_SIGPROCMASK)
    return EINVAL;
  sigwalk::set_probe(probe == SIGWALK_PROBE_PROCESS_VM_READV ? Probe::process_vm_readv
                                                             : Probe::rt_sigprocmask);
  return 0;
}

sigwalk_registration* sigwalk_register_stack(void* low, size_t size) {
  sigwalk::StackRegistration registration(low, size);
  return registration ? new (std::nothrow) sigwalk_registration{std::move(registration)} : nullptr;
}

void sigwalk_unregister_stack(sigwalk_registration* registration) { delete registration; }
