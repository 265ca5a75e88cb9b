// The handshake's protocol. The reader puts a numbered request in one word, and signals the
// target. The target's handler replaces the request with its reply:
//
//   requested --target--> answered --reader--> idle
//       |-----target----> declined --reader--> idle
//       '-----reader----> idle                           (after answer_timeout)
//
// Invariant OWN_REQUEST: the target changes the word only by compare-and-swap from its own
// request, so a late reply never serves the next request.
//
// A target that has answered is paused until either side ends the pause. A collector may hold it
// there for any time, so it waits on static memory, and stop() need not wait for it.

#ifndef SIGWALK_LIB_HANDSHAKE_CHANNEL_H_
#define SIGWALK_LIB_HANDSHAKE_CHANNEL_H_

#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <cstdint>

#include "lib/os/futex.h"
#include "lib/process/signal_claims.h"
#include "lib/process/visit.h"
#include "sigwalk/handshake.h"

namespace sigwalk::internal {

class Channel {
 public:
  enum class Reading { managed_memory, native_stack };

  struct Outcome {
    Pause pause;
    void* pc = nullptr;  // Where the target was, if it declined.
  };

  // options.handler_stack is as choose_stack() gives it.
  Channel(const HandshakeOptions& options, const ModuleHooks& hooks)
      : options_(options), hooks_(hooks) {}

  [[nodiscard]] const ModuleHooks& hooks() const { return hooks_; }

  Outcome pause(pid_t tid, Reading reading, Callback<void(const ucontext_t&)> read);

  // In the target's handler. It may step out of the visit.
  bool answer(Visit& visit, const ucontext_t& context);

  // With the state lock. Afterwards no signal is sent, and a paused thread is let go.
  void close() noexcept { end_request(Stage::closed); }

  void reset_in_child() noexcept;

 private:
  // The word's low byte. Above it are the request's number and the target's id; the number and
  // the index of an Answer; or, if it is `declined`, the target's pc.
  enum class Stage : std::uint8_t {
    idle,
    requested,
    requested_even_if_busy,
    answered,
    declined,
    closed
  };

  static Stage stage_of(std::uint64_t word) { return static_cast<Stage>(word & 0xff); }
  static std::uint64_t word_of(Stage stage, std::uint64_t detail) {
    return detail << 8 | static_cast<std::uint8_t>(stage);
  }

  Pause await_reply(pid_t tid, std::uint64_t request);
  [[nodiscard]] bool reaches_us(Callback<bool()> is_overdue) const;
  bool reply(std::uint64_t request, std::uint64_t reply);
  void end_request(Stage next) noexcept;

  const HandshakeOptions options_;
  const ModuleHooks hooks_;
  Lock readers_turn_;
  // Sequentially consistent, between the reader and the target's handler. A reply releases all
  // that the target wrote.
  std::atomic<std::uint64_t> word_{0};
  Bell replied_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_HANDSHAKE_CHANNEL_H_
