#include "lib/crash/other_threads.h"

#include <sys/auxv.h>

#include <algorithm>
#include <chrono>

#include "lib/crash/turn.h"
#include "lib/os/signals.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/sigwalk.h"

namespace sigwalk::internal {
namespace {

constexpr std::uint64_t kRoundBit = std::uint64_t{1} << 63;

// A signal whose frame does not fit on the stack kills the process.
bool has_room_for_handler(Address sp) {
  constexpr unsigned long kSizeOfFrame = 51;  // AT_MINSIGSTKSZ, which older kernels lack.
  const std::size_t needed = greater(getauxval(kSizeOfFrame), 4096) + 1024;
  return is_readable(pointer_to(sp - needed), needed);
}

}  // namespace

bool OtherThreads::ask(int signal, Sleepers sleepers, Callback<void()> progress) noexcept {
  signal_ = signal;
  sleepers_ = sleepers;
  unlisted_ = 0;
  size_.store(0);
  const std::uint64_t round = stamped(++rounds_) | kRoundBit;
  round_.store(round);
  // There may be only one free descriptor, so the list is closed before any thread's file is
  // opened.
  std::size_t listed = 0;
  const bool is_listed = Task::for_each([&](Task task) {
    if (listed < kCapacity) {
      threads_[listed++].task = task;
    } else {
      ++unlisted_;
    }
  });
  const long self = os::thread_id();
  for (std::size_t i = 0; i < listed; ++i) {
    progress();
    const Task task = threads_[i].task;
    const std::optional<Task::Status> status = task.status();
    if (!status || status->tid == self) continue;
    Thread& thread = threads_[size()];
    thread.task = task;
    task.read_name(thread.name);
    thread.was_asked = thread.is_given_up = false;
    thread.tid.store(status->tid);
    thread.answer.store(round);
    size_.fetch_add(1);
    send_if_taken(thread, status->blocked_signals);
  }
  return is_listed;
}

// A thread that reads its signals by signalfd or sigwait would take ours for a real one.
void OtherThreads::send_if_taken(Thread& thread, std::uint64_t blocked_signals) const noexcept {
  if ((signal_bit(signal_) & ~blocked_signals) == 0) return;
  const std::optional<Task::Sleep> sleep = thread.task.sleep();
  if (sleep &&
      (sleepers_ == Sleepers::leave || (sleep->awaited_signals & signal_bit(signal_)) != 0 ||
       !has_room_for_handler(sleep->sp))) {
    return;
  }
  thread.was_asked = send_signal(thread.tid.load(), signal_) == 0;
}

bool OtherThreads::is_awaited(const Thread& thread) const noexcept {
  return !thread.is_given_up && thread.answer.load() == round_.load();
}

// A signal is often blocked only for a moment, as in a handler or in a thread that is starting. So
// such a thread is looked at again, unless it has gone to sleep like that. It takes many looks: the
// scheduler tends to preempt a thread at a system call, and a profiler's handler makes those.
void OtherThreads::wait_for_answers(Callback<void()> progress) noexcept {
  using std::chrono::milliseconds;
  const auto have_all_answered = [&] {
    return std::none_of(threads_, threads_ + size(), [&](auto& one) { return is_awaited(one); });
  };
  const nanoseconds start = now();
  while (!answered_.wait_until(now() + milliseconds(2), have_all_answered)) {
    const nanoseconds waited = now() - start;
    if (waited >= milliseconds(2000)) return;
    const auto blocks_for_good = [&](const Task& task) {
      return waited >= milliseconds(250) || (waited >= milliseconds(16) && task.sleep());
    };
    for (std::size_t i = 0; i < size(); ++i) {
      Thread& thread = threads_[i];
      if (!is_awaited(thread)) continue;
      progress();
      const std::optional<Task::Status> status = thread.task.status();
      if (status && !thread.was_asked) send_if_taken(thread, status->blocked_signals);
      thread.is_given_up = !status || (!thread.was_asked && blocks_for_good(thread.task));
    }
  }
}

OtherThreads::Sight OtherThreads::look_at(std::size_t index, Walk walk) const noexcept {
  const Thread& thread = threads_[index];
  const std::uint64_t answer = thread.answer.load();
  // The thread goes on when its deadline comes, and its stack may then be freed. Only the general
  // registers are copied, since libc's ucontext_t is longer than the kernel's.
  ucontext_t context{};
  if ((answer & kRoundBit) == 0 && copy_exactly(answer, &context, arch::kContextPc + kWordSize)) {
    walk(&context, {});
    if (thread.answer.load() == answer) return Sight::paused;
  }
  if (const std::optional<Task::Sleep> before = thread.task.sleep()) {
    walk(nullptr, {before->pc, before->sp});
    const std::optional<Task::Sleep> after = thread.task.sleep();
    if (after && after->pc == before->pc && after->sp == before->sp) return Sight::asleep;
  }
  return thread.task.status() ? Sight::none : Sight::gone;
}

void OtherThreads::release() noexcept {
  round_.store(0);
  released_.ring();
}

void OtherThreads::pause_if_asked(const ucontext_t& context) noexcept {
  const std::uint64_t round = round_.load();
  if (!is_of_this_process(round & ~kRoundBit)) return;
  const long self = os::thread_id();
  Thread* const end = threads_ + size();
  Thread* const own =
      std::find_if(threads_, end, [&](auto& one) { return one.tid.load() == self; });
  std::uint64_t expected = round;
  if (own == end || !own->answer.compare_exchange_strong(expected, address_of(&context))) return;
  answered_.ring();
  released_.wait_until(now() + kLongestReport, [&] { return round_.load() != round; });
  expected = address_of(&context);
  own->answer.compare_exchange_strong(expected, 0);
}

}  // namespace sigwalk::internal
