// The handshake's protocol. One word holds a request's number and how far it has got:
//
//   requested --target--> answered --reader--> idle
//       |                     '-----target---> left       (after pause_timeout)
//       |-----target--> declined
//       '-----reader--> idle                              (after answer_timeout)
//
// Invariant OWN_REQUEST: the target moves the word only by compare-and-swap from a
// value with its request's number, so a late answer never serves the next request.

#ifndef SIGWALK_LIB_HANDSHAKE_CHANNEL_H_
#define SIGWALK_LIB_HANDSHAKE_CHANNEL_H_

#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "lib/signals/waiting.h"
#include "sigwalk/handshake.h"
#include "sigwalk/internal/arch/arch.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class Channel {
 public:
  enum class Reading { managed_memory, native_stack };

  Channel(const HandshakeOptions& options, ModuleHooks hooks) : options_(options), hooks_(hooks) {}

  [[nodiscard]] const HandshakeOptions& options() const { return options_; }
  [[nodiscard]] const ModuleHooks& hooks() const { return hooks_; }

  Pause pause(pid_t tid, Reading reading, Callback<ucontext_t> read);

  // In the target's handler.
  bool answer(const ucontext_t& context) noexcept;

  // Afterwards no signal is sent, and a paused thread is let go.
  void close() noexcept;

  void reset_in_child() noexcept;

 private:
  enum class Stage : std::uint8_t {
    idle,
    requested,
    requested_even_if_busy,
    answered,
    declined,
    left
  };

  // `detail` is the target's id in a request, and the number of its Answer after that.
  struct Word {
    std::uint32_t number;
    std::uint32_t detail;
    Stage stage;

    [[nodiscard]] std::uint64_t packed() const;
    static Word unpack(std::uint64_t word);
  };

  // The target's registers. A target that a collector has stopped may write them very
  // late, so each takes an Answer for itself.
  struct Answer {
    static constexpr std::size_t kFirst = arch::kContextRegisters;
    static constexpr std::size_t kWords = (arch::kContextPc - kFirst) / kWordSize + 1;

    // Taking it acquires, and returning it releases, the last target's stores.
    std::atomic<bool> is_taken{false};
    // Stored before word_ says `answered`. The reader loads word_ again after them,
    // to see that they were not yet some later target's.
    std::atomic<Address> words[kWords] = {};
  };

  static constexpr std::uint32_t kAnswers = 32;

  Pause await_answer(pid_t tid, Word request);
  Pause read_answer(Word answered, Callback<ucontext_t> read);
  void wait_for_reader(Word request, std::uint32_t answer, const ucontext_t& context);
  bool move(Word from, Word to);

  const HandshakeOptions options_;
  const ModuleHooks hooks_;
  std::mutex one_reader_;
  // The thread that holds one_reader_. Each compares it only with its own id, so it
  // orders nothing.
  std::atomic<long> reader_{0};
  std::uint32_t requests_ = 0;
  std::mutex sending_;
  // Set under sending_. Waiters on either side only poll it.
  std::atomic<bool> is_closed_{false};
  // Sequentially consistent, between the reader and the target's handler. `answered`
  // releases all that the target wrote, and `idle` releases the reader's reads.
  std::atomic<std::uint64_t> word_{0};
  Bell bell_;
  Answer answers_[kAnswers];
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_HANDSHAKE_CHANNEL_H_
