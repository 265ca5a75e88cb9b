#include "tools/agent/threads.h"

#include <sys/mman.h>
#include <threads.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "sigwalk/internal/zero_filled.h"
#include "sigwalk/memory.h"
#include "tools/agent/agent.h"
#include "tools/agent/libc.h"
#include "tools/agent/sample.h"
#include "tools/agent/timers.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __lsan_register_root_region(const void*, std::size_t);
[[gnu::weak]] void __lsan_unregister_root_region(const void*, std::size_t);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sigwalk::tool {
namespace {

// A sample needs far less, but the program's handlers run there too if they have SA_ONSTACK.
constexpr std::size_t kStackSize = 192 << 10;
constexpr std::size_t kGuardSize = 64 << 10;
constexpr stack_t kNoStack{nullptr, SS_DISABLE, 0};

pthread_key_t ending_key;

// The handler reads these, so they change only in a Visit, or to a value that is as safe.
SIGWALK_AGENT_PER_THREAD char* own_stack = nullptr;
SIGWALK_AGENT_PER_THREAD stack_t programs_stack = kNoStack;

// Above it lie the thread's TLS and none of its frames.
SIGWALK_AGENT_PER_THREAD std::uintptr_t first_frame = UINTPTR_MAX;

// Each thread that has a stack of ours has a seat, which holds the alternate stack that it uses.
// Such a stack is two mappings, of the 65,530 that a process usually may have.
//
// A thread stores to its seat and then loads the others. Both are sequentially consistent, so of
// two threads that set the same stack one sees the other. No handler uses them.
using Seat = std::atomic<void*>;
internal::ZeroFilled<std::array<Seat, 4096>> seats;
SIGWALK_AGENT_PER_THREAD Seat* own_seat = nullptr;

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

// A leak checker takes a thread's argument for a root, but is given a ThreadStart instead. So it is
// told to look inside that until the thread has started, and then finds the argument here.
SIGWALK_AGENT_PER_THREAD void* volatile thread_argument = nullptr;

void tell_leak_checker(void (*change_roots)(const void*, std::size_t), const ThreadStart* start) {
  if (change_roots != nullptr) change_roots(start, sizeof *start);
}

// Returns the end of it at which a ThreadStart may lie, or null.
ThreadStart* map_stack() {
  void* const memory = mmap(nullptr, kGuardSize + kStackSize, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  char* const stack = static_cast<char*>(memory) + kGuardSize;
  if (mprotect(stack, kStackSize, PROT_READ | PROT_WRITE) == 0) {
    return reinterpret_cast<ThreadStart*>(stack + kStackSize) - 1;
  }
  munmap(memory, kGuardSize + kStackSize);
  return nullptr;
}

char* stack_of(ThreadStart* start) { return reinterpret_cast<char*>(start + 1) - kStackSize; }

void unmap_stack(char* stack) { munmap(stack - kGuardSize, kGuardSize + kStackSize); }

bool take_seat() {
  for (Seat& seat : *seats.get()) {
    if (void* vacant = nullptr;
        seat == nullptr && seat.compare_exchange_strong(vacant, own_stack)) {
      own_seat = &seat;
      return true;
    }
  }
  return false;
}

// Threads that expect to crash only once may share a stack, but their samples would collide on it.
bool is_this_threads_alone(void* stack) {
  if (own_seat == nullptr) return true;
  *own_seat = stack;
  return std::count(seats->begin(), seats->end(), stack) <= 1;
}

// A signal whose frame does not fit kills; 8 KiB is the customary least size. And a local array
// stays the alternate stack after its function has returned, when other frames have its place.
bool can_take_samples(const stack_t& stack) {
  if ((stack.ss_flags & SS_DISABLE) != 0) return true;
  const auto low = reinterpret_cast<std::uintptr_t>(stack.ss_sp);
  const std::optional<StackBounds> thread = thread_stack();
  const bool is_local = thread && thread->low <= low && low < std::min(thread->high, first_frame);
  return stack.ss_size >= 8192 && !is_local && is_this_threads_alone(stack.ss_sp);
}

stack_t own() { return own_stack != nullptr ? stack_t{own_stack, 0, kStackSize} : kNoStack; }

std::size_t room_on(const stack_t& stack) {
  const std::size_t room = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) -
                           reinterpret_cast<std::uintptr_t>(stack.ss_sp);
  return room < stack.ss_size ? room : 0;
}

void use_own_stack() {
  const stack_t stack = own();
  if (own_stack != nullptr) libc.sigaltstack(&stack, nullptr);
  if (own_seat != nullptr) *own_seat = own_stack;
}

void adopt_thread(ThreadStart* start, Subject announcement) {
  if (start != nullptr) {
    own_stack = stack_of(start);
    pthread_setspecific(ending_key, own_stack);
    if (!take_seat()) return stand_aside(Reason::many_threads);
  }
  libc.sigaltstack(nullptr, &programs_stack);
  if ((programs_stack.ss_flags & SS_DISABLE) != 0) use_own_stack();
  if (!can_take_samples(programs_stack)) return stand_aside(Reason::alternate_stack);
  sample_this_thread(announcement);
}

void on_thread_end(void*) {
  const Visit visit;
  if (!visit) return;
  delete_own_timer();
  if (own_seat != nullptr) *std::exchange(own_seat, nullptr) = nullptr;
  // It fails if the thread is ending in a handler on that stack.
  stack_t present = kNoStack;
  libc.sigaltstack(nullptr, &present);
  if (present.ss_sp != own_stack || libc.sigaltstack(&kNoStack, nullptr) == 0) {
    unmap_stack(own_stack);
  }
  own_stack = nullptr;
}

[[gnu::noinline]] ThreadStart begin_thread(ThreadStart* boxed) {
  const ThreadStart start = *boxed;
  thread_argument = start.argument;
  tell_leak_checker(__lsan_unregister_root_region, boxed);
  first_frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (const Visit visit; visit) adopt_thread(boxed, Subject::thread_started);
  return start;
}

void* run_sampled(void* boxed) {
  const ThreadStart start = begin_thread(static_cast<ThreadStart*>(boxed));
  return start.routine(start.argument);  // A tail call, which keeps the agent out of the profile.
}

// `create` starts a thread as it is told, and returns 0 if it has.
template <class Create>
int create_sampled(ThreadStart wanted, Create create) {
  start_agent();
  ThreadStart* start = nullptr;
  if (const Visit visit; visit) start = map_stack();
  if (start != nullptr) {
    *start = wanted;
    tell_leak_checker(__lsan_register_root_region, start);
    if (create(ThreadStart{run_sampled, start}) == 0) return 0;
    tell_leak_checker(__lsan_unregister_root_region, start);
    unmap_stack(stack_of(start));  // It may be what the thread lacked.
  }
  return create(wanted);
}

// A C11 thread returns an int, in the same register. libc converts its routine in the same way.
template <class To, class From>
To* as_routine(From* routine) {
  return reinterpret_cast<To*>(reinterpret_cast<void (*)()>(routine));
}

}  // namespace

void forget_other_threads() {
  for (Seat& seat : *seats.get()) {
    if (&seat != own_seat && seat != nullptr) seat = nullptr;
  }
}

void adopt_first_thread() {
  pthread_key_create(&ending_key, on_thread_end);
  adopt_thread(map_stack(), Subject::process_started);
}

bool will_see_thread_end() { return own_stack != nullptr; }

bool is_on_programs_alternate_stack() { return room_on(programs_stack) != 0; }

std::size_t room_on_alternate_stack() { return room_on(programs_stack) + room_on(own()); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*routine)(void*), void* argument) noexcept {
  return create_sampled({routine, argument}, [&](ThreadStart start) {
    return libc.pthread_create(thread, attributes, start.routine, start.argument);
  });
}

extern "C" int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  return create_sampled({as_routine<void*(void*)>(routine), argument}, [&](ThreadStart start) {
    return libc.thrd_create(thread, as_routine<int(void*)>(start.routine), start.argument);
  });
}

extern "C" int sigaltstack(const stack_t* wanted, stack_t* before) noexcept {
  const stack_t stack = wanted != nullptr ? *wanted : kNoStack;  // `before` may be the same.
  if (wanted != nullptr) {
    if (const Visit visit; visit && !can_take_samples(stack)) stand_aside(Reason::alternate_stack);
  }
  if (libc.sigaltstack(wanted, before) != 0) return -1;
  if (before != nullptr && own_stack != nullptr && before->ss_sp == own_stack) *before = kNoStack;
  if (wanted == nullptr) return 0;
  if (const Visit visit; visit) {
    const bool is_disabled = (stack.ss_flags & SS_DISABLE) != 0;
    programs_stack = is_disabled ? kNoStack : stack;
    if (is_disabled) use_own_stack();
  }
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace sigwalk::tool
