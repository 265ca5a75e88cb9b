#include "lib/handshake/channel.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>

#include "lib/signals/signal_claims.h"
#include "lib/signals/thread_list.h"
#include "sigwalk/internal/os/system_calls.h"

namespace sigwalk::internal {

// Thread ids have at most 22 bits.
std::uint64_t Channel::Word::packed() const {
  return std::uint64_t{number} << 32 | detail << 8 | static_cast<std::uint8_t>(stage);
}

Channel::Word Channel::Word::unpack(std::uint64_t word) {
  return {static_cast<std::uint32_t>(word >> 32), static_cast<std::uint32_t>(word) >> 8,
          static_cast<Stage>(word & 0xff)};
}

bool Channel::move(Word from, Word to) {
  std::uint64_t expected = from.packed();
  const bool moved = word_.compare_exchange_strong(expected, to.packed());
  if (moved) bell_.ring();
  return moved;
}

Pause Channel::pause(pid_t tid, Reading reading, Callback<ucontext_t> read) {
  const long self = os::thread_id();
  if (tid == self || reader_.load(std::memory_order_relaxed) == self) return Pause::declined;
  if (tid <= 0 || tid >= 1 << 24) return Pause::no_thread;
  const std::lock_guard only_reader(one_reader_);
  reader_.store(self, std::memory_order_relaxed);
  const Word request{
      ++requests_, static_cast<std::uint32_t>(tid),
      reading == Reading::native_stack ? Stage::requested_even_if_busy : Stage::requested};
  // However this ends, `read` throwing included, the target goes free.
  struct Finish {
    Channel& channel;
    ~Finish() {
      if (Word::unpack(channel.word_.exchange(0)).stage == Stage::answered) channel.bell_.ring();
      channel.reader_.store(0, std::memory_order_relaxed);
    }
  } const finish{*this};

  word_.store(request.packed());
  if (const Pause failure = await_answer(tid, request); failure != Pause::held) return failure;
  const Word reply = Word::unpack(word_.load());
  if (reply.stage == Stage::declined) return Pause::declined;
  return reply.stage == Stage::answered ? read_answer(reply, read) : Pause::left;
}

Pause Channel::await_answer(pid_t tid, Word request) {
  {
    const std::lock_guard lock(sending_);
    if (is_closed_.load()) return Pause::no_answer;
    if (syscall(SYS_tgkill, getpid(), tid, options_.signal) != 0) {
      return errno == ESRCH ? Pause::no_thread : Pause::no_answer;
    }
  }
  // A thread that exits rings no bell.
  constexpr nanoseconds kLivenessPeriod = std::chrono::milliseconds(2);
  const nanoseconds deadline = now() + options_.answer_timeout;
  while (!bell_.wait_until(std::min(deadline, now() + kLivenessPeriod),
                           [&] { return word_.load() != request.packed(); })) {
    if (!thread_exists(tid) || (tid == getpid() && main_thread_has_exited()))
      return Pause::no_thread;
    if (now() >= deadline || is_closed_.load()) return Pause::no_answer;
  }
  return Pause::held;
}

Pause Channel::read_answer(Word answered, Callback<ucontext_t> read) {
  ucontext_t context{};
  for (std::size_t i = 0; i < Answer::kWords; ++i) {
    const Address value = answers_[answered.detail].words[i].load();
    std::memcpy(reinterpret_cast<char*>(&context) + Answer::kFirst + i * kWordSize, &value,
                kWordSize);
  }
  if (word_.load() != answered.packed()) return Pause::left;
  read(context);
  return move(answered, {}) ? Pause::held : Pause::left;
}

bool Channel::answer(const ucontext_t& context) noexcept {
  const Word request = Word::unpack(word_.load());
  const bool may_decline = request.stage == Stage::requested;
  if ((!may_decline && request.stage != Stage::requested_even_if_busy) ||
      request.detail != os::thread_id()) {
    return false;
  }
  if (!may_decline || !(hooks_.is_deferring() || collector_is_busy(options_.runtime, context))) {
    for (std::uint32_t index = 0; index < kAnswers; ++index) {
      if (answers_[index].is_taken.exchange(true)) continue;
      wait_for_reader(request, index, context);
      answers_[index].is_taken.store(false);
      return true;
    }
  }
  move(request, {request.number, 0, Stage::declined});
  return true;
}

void Channel::wait_for_reader(Word request, std::uint32_t answer, const ucontext_t& context) {
  for (std::size_t i = 0; i < Answer::kWords; ++i) {
    Address value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(&context) + Answer::kFirst + i * kWordSize,
                kWordSize);
    answers_[answer].words[i].store(value, std::memory_order_release);
  }
  const Word answered{request.number, answer, Stage::answered};
  if (!move(request, answered)) return;
  // The reader may hit a barrier, and the collector then stop this thread.
  const InterruptedMask stoppable(context, options_.signal);
  bell_.wait_until(now() + options_.pause_timeout,
                   [&] { return word_.load() != answered.packed() || is_closed_.load(); });
  move(answered, {request.number, 0, Stage::left});
}

void Channel::close() noexcept {
  const std::lock_guard lock(sending_);
  is_closed_.store(true);
  bell_.ring();
}

// The threads that held these are gone.
void Channel::reset_in_child() noexcept {
  new (&one_reader_) std::mutex;
  new (&sending_) std::mutex;
  reader_.store(0);
  word_.store(0);
  for (Answer& answer : answers_) answer.is_taken.store(false);
}

}  // namespace sigwalk::internal
