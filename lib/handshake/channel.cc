#include "lib/handshake/channel.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "lib/os/proc.h"
#include "lib/process/cancellation.h"
#include "lib/process/finally.h"
#include "lib/process/locks.h"

namespace sigwalk::internal {
namespace {

// A target's registers, and its pause. One that is descheduled may write them very late, so each
// target takes an Answer for itself.
struct Answer {
  static constexpr std::size_t kFirst = arch::kContextRegisters;
  static constexpr std::size_t kWords = (arch::kContextPc - kFirst) / kWordSize + 1;

  // True for the first of the two sides to call it. The Answer is then free.
  bool end_pause(std::uint32_t number) {
    const bool was_paused = request.compare_exchange_strong(number, 0);
    ended.ring();
    return was_paused;
  }

  // The request's number, or 0. Ending a pause releases the reader's reads to the target.
  std::atomic<std::uint32_t> request{0};
  // Stored before the reply. The reader loads `request` after them, to see that they were not
  // yet some later target's.
  std::atomic<Address> registers[kWords] = {};
  Bell ended;
};

constexpr std::uint32_t kAnswers = 64;
Answer answers[kAnswers];

// All channels share the Answers, and so the numbers. It orders nothing.
std::atomic<std::uint32_t> requests{0};

// Thread ids have at most 22 bits.
constexpr int kTargetBits = 24;
std::uint64_t detail_of(std::uint64_t number, std::uint64_t target) {
  return number << kTargetBits | target;
}
std::uint32_t number_in(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); }
std::uint32_t target_in(std::uint64_t word) { return static_cast<std::uint32_t>(word) >> 8; }

// The other side usually replies in less time than it takes to sleep and be woken.
void spin_until(Callback<bool()> condition) {
  const nanoseconds limit = now() + std::chrono::microseconds(15);
  while (!condition() && now() < limit) continue;
}

Address register_at(const ucontext_t& context, std::size_t offset) {
  Address value = 0;
  std::memcpy(&value, reinterpret_cast<const char*>(&context) + offset, kWordSize);
  return value;
}

// Its index, or kAnswers if none is free.
std::uint32_t fill_answer(std::uint32_t number, const ucontext_t& context) {
  for (std::uint32_t index = 0; index < kAnswers; ++index) {
    std::uint32_t none = 0;
    if (!answers[index].request.compare_exchange_strong(none, number)) continue;
    for (std::size_t i = 0; i < Answer::kWords; ++i) {
      answers[index].registers[i].store(register_at(context, Answer::kFirst + i * kWordSize),
                                        std::memory_order_release);
    }
    return index;
  }
  return kAnswers;
}

Pause read_answer(Answer& answer, std::uint32_t number, Callback<void(const ucontext_t&)> read) {
  ucontext_t context{};
  for (std::size_t i = 0; i < Answer::kWords; ++i) {
    const Address value = answer.registers[i].load();
    std::memcpy(reinterpret_cast<char*>(&context) + Answer::kFirst + i * kWordSize, &value,
                kWordSize);
  }
  if (answer.request.load() != number) return Pause::left;
  read(context);
  return answer.end_pause(number) ? Pause::held : Pause::left;
}

}  // namespace

Channel::Outcome Channel::pause(pid_t tid, Reading reading,
                                Callback<void(const ucontext_t&)> read) {
  if (tid == os::thread_id() || readers_turn_.is_mine()) return {Pause::declined};
  if (tid <= 0 || tid >= 1 << kTargetBits) return {Pause::no_thread};
  const std::lock_guard only_reader(readers_turn_);
  // However this ends, `read` throwing included, the target goes free.
  struct Finish {
    Channel& channel;
    ~Finish() { channel.end_request(Stage::idle); }
  } const finish{*this};

  const std::uint32_t number = requests.fetch_add(2) + 1;  // Odd, and so never 0.
  const Stage stage =
      reading == Reading::native_stack ? Stage::requested_even_if_busy : Stage::requested;
  const std::uint64_t request = word_of(stage, detail_of(number, static_cast<std::uint64_t>(tid)));
  if (const Pause failure = await_reply(tid, request); failure != Pause::held) return {failure};
  const std::uint64_t word = word_.load();
  if (stage_of(word) == Stage::declined) return {Pause::declined, pointer_to(word >> 8)};
  if (stage_of(word) != Stage::answered) return {Pause::no_answer};
  return {read_answer(answers[target_in(word)], number, read)};
}

Pause Channel::await_reply(pid_t tid, std::uint64_t request) {
  {
    // Once the channel is closed, the signal may get its default action back, which may kill.
    const auto lock = lock_state();
    if (stage_of(word_.load()) == Stage::closed || !reaches_us([] { return false; }))
      return Pause::no_answer;
    word_.store(request);
    if (syscall(SYS_tgkill, getpid(), tid, options_.signal) != 0) {
      return errno == ESRCH ? Pause::no_thread : Pause::no_answer;
    }
  }
  const auto has_replied = [&] { return word_.load() != request; };
  spin_until(has_replied);
  // A thread that exits rings no bell.
  constexpr nanoseconds kLivenessPeriod = std::chrono::milliseconds(2);
  const nanoseconds deadline = now() + options_.answer_timeout;
  while (!replied_.wait_until(std::min(deadline, now() + kLivenessPeriod), has_replied)) {
    if (!thread_exists(tid) || (tid == getpid() && main_thread_has_exited()))
      return Pause::no_thread;
    if (now() < deadline) continue;
    const Uncancellable uncancellable;
    const auto lock = lock_state();
    // If the host's handler has kept this signal, it is sent no more.
    static_cast<void>(
        reaches_us([&] { return !thread_blocks(tid, options_.signal).value_or(false); }));
    return Pause::no_answer;
  }
  return Pause::held;
}

bool Channel::reaches_us(Callback<bool()> is_overdue) const {
  return !options_.install_handler || signal_reaches_us(options_.signal, is_overdue);
}

void Channel::end_request(Stage next) noexcept {
  std::uint64_t word = word_.load();
  while (stage_of(word) != Stage::closed && !word_.compare_exchange_weak(word, word_of(next, 0))) {
  }
  replied_.ring();
  if (stage_of(word) != Stage::answered) return;
  Answer& answer = answers[target_in(word)];
  if (answer.request.load() == number_in(word)) answer.end_pause(number_in(word));
}

bool Channel::reply(std::uint64_t request, std::uint64_t reply) {
  const bool is_in_time = word_.compare_exchange_strong(request, reply);
  replied_.ring();
  return is_in_time;
}

bool Channel::answer(Visit& visit, const ucontext_t& context) {
  const std::uint64_t request = word_.load();
  const bool may_decline = stage_of(request) == Stage::requested;
  if ((!may_decline && stage_of(request) != Stage::requested_even_if_busy) ||
      target_in(request) != os::thread_id()) {
    return false;
  }
  visit.identify(static_cast<pid_t>(target_in(request)));
  const bool is_busy =
      may_decline && (hooks_.is_deferring() || collector_is_busy(options_.runtime, context));
  const std::uint32_t number = number_in(request);
  const std::uint32_t index = is_busy ? kAnswers : fill_answer(number, context);
  if (index == kAnswers) {
    reply(request, word_of(Stage::declined, register_at(context, arch::kContextPc)));
    return true;
  }

  Answer& answer = answers[index];
  const auto end_pause = [&] { answer.end_pause(number); };
  if (!reply(request, word_of(Stage::answered, detail_of(number, index)))) {
    end_pause();
    return true;
  }
  const nanoseconds deadline = now() + options_.pause_timeout;
  const auto wait = [&] {
    const auto has_ended = [&] { return answer.request.load() != number; };
    spin_until(has_ended);
    answer.ended.wait_until(deadline, has_ended);
  };
  // The reader may hit a barrier, and the collector then stop this thread. Where most collectors
  // would fail to, and the user has not said that theirs can, it must wait for the pause to end.
  const auto wait_stoppably = [&, signal = options_.signal] {
    call_and_finally([&] { visit.with_signals_let_in(signal, wait); }, end_pause);
  };
  const bool may_stay = options_.handler_stack != HandlerStack::automatic;
  visit.step_out();
  if (may_stay) {
    wait_stoppably();
  } else if (!visit.on_interrupted_stack(wait_stoppably)) {
    wait();
    end_pause();
  }
  return true;
}

// The reader and the target are gone, unless one of them forked.
void Channel::reset_in_child() noexcept {
  if (readers_turn_.is_mine()) return;
  readers_turn_.unlock();
  end_request(Stage::idle);
}

}  // namespace sigwalk::internal
