#include "sigwalk/handshake.h"

#include <memory>
#include <utility>
#include <vector>

#include "lib/handshake/channel.h"
#include "lib/out_of_memory.h"
#include "lib/signals/errors.h"
#include "lib/signals/signal_claims.h"
#include "lib/signals/thread_list.h"

namespace sigwalk {
namespace internal {
namespace {

class Responder final : public Channel, public SignalClient {
 public:
  using Channel::Channel;

  void on_signal(const siginfo_t&, ucontext_t& context) noexcept override { answer(context); }

  bool survives_fork() noexcept override {
    reset_in_child();
    return true;
  }

  std::shared_ptr<Responder> kept_for_good;
};

struct State {
  std::shared_ptr<Responder> running;  // Guarded by the library's mutex.
  // For answer(), which counts itself in and then loads the channel, while stop()
  // clears the channel and then loads the count. All sequentially consistent.
  std::atomic<Channel*> channel{nullptr};
  std::atomic<int> answering{0};
};

std::shared_ptr<Responder> running_in(const std::atomic<void*>& state) {
  const auto lock = lock_library();
  return state.load() != nullptr ? static_cast<State*>(state.load())->running : nullptr;
}

bool is_valid_timeout(nanoseconds timeout) {
  return timeout > nanoseconds(0) && timeout <= std::chrono::hours(1);
}

struct OwnedTrace {
  pid_t tid;
  Pause pause;
  Stop stop;
  std::vector<void*> pcs;
};

// `room` is allocated beforehand, since the paused thread may be inside malloc.
OwnedTrace trace_thread(Channel& channel, const UnwindTables& tables, pid_t tid,
                        std::vector<void*>& room) {
  Trace trace{0, Stop::end_of_chain};
  const auto read = [&](const ucontext_t& context) {
    trace = channel.hooks().unwind(&tables, context, room.data(), room.size(), Foreign::copy);
  };
  Pause pause = Pause::held;
  if (tid == os::thread_id()) {
    trace = channel.hooks().unwind_here(tables, room.data(), room.size());
  } else {
    pause = channel.pause(tid, Channel::Reading::native_stack, Callback<ucontext_t>(&read));
  }
  if (pause != Pause::held) trace = {0, Stop::end_of_chain};
  return {tid, pause, trace.stop, std::vector<void*>(room.data(), room.data() + trace.depth)};
}

}  // namespace
}  // namespace internal

using internal::State;

Handshake::~Handshake() {
  stop();
  auto* const state = static_cast<State*>(state_.exchange(nullptr));
  if (state != nullptr && state->answering.load() == 0) delete state;
}

std::error_code Handshake::start(const HandshakeOptions& options,
                                 internal::ModuleHooks hooks) noexcept {
  using internal::Error;
  if (!internal::is_valid_timeout(options.answer_timeout) ||
      !internal::is_valid_timeout(options.pause_timeout)) {
    return make_error(Error::bad_timeout);
  }
  if (const std::error_code error = internal::check_signal(options.signal)) return error;

  const auto lock = internal::lock_library();
  std::shared_ptr<internal::Responder> responder;
  if (const std::error_code error = internal::catch_out_of_memory([&] {
        if (state_.load() == nullptr) state_.store(new State);
        responder = std::make_shared<internal::Responder>(options, hooks);
      })) {
    return error;
  }
  State& state = *static_cast<State*>(state_.load());
  if (state.running) return make_error(Error::already_started);
  if (options.install_handler) {
    const std::error_code error =
        claim_signal(options.signal, internal::Role::handshake, *responder);
    if (error) return error;
  }
  state.channel.store(responder.get());
  state.running = std::move(responder);
  return {};
}

void Handshake::stop() noexcept {
  auto* const state = static_cast<State*>(state_.load());
  if (state == nullptr) return;
  auto lock = internal::lock_library();
  const std::shared_ptr<internal::Responder> responder = std::move(state->running);
  state->channel.store(nullptr);
  lock.unlock();
  if (!responder) return;

  responder->close();
  const HandshakeOptions& options = responder->options();
  const bool is_released =
      !options.install_handler || release_signal(options.signal, internal::Role::handshake);
  if (!internal::wait_until_none(state->answering) || !is_released) {
    responder->kept_for_good = responder;
  }
}

bool Handshake::answer(const ucontext_t& context) noexcept {
  auto* const state = static_cast<State*>(state_.load());
  if (state == nullptr) return false;
  state->answering.fetch_add(1);
  internal::Channel* const channel = state->channel.load();
  const bool was_asked = channel != nullptr && channel->answer(context);
  state->answering.fetch_sub(1);
  return was_asked;
}

Pause Handshake::pause_erased(pid_t tid, internal::Callback<ucontext_t> read) {
  const auto responder = internal::running_in(state_);
  if (!responder) return Pause::no_answer;
  return responder->pause(tid, internal::Channel::Reading::managed_memory, read);
}

std::error_code Handshake::trace_erased(const UnwindTables& tables,
                                        internal::Callback<ThreadTrace> visit,
                                        std::size_t max_depth) {
  const auto responder = internal::running_in(state_);
  if (!responder) return make_error(internal::Error::not_started);
  if (max_depth == 0 || max_depth > internal::kMaxDepth)
    return make_error(internal::Error::bad_depth);

  std::vector<internal::OwnedTrace> traces;
  std::error_code error;
  const std::error_code no_memory = internal::catch_out_of_memory([&] {
    std::vector<pid_t> tids;
    error = internal::ThreadList().read(tids);
    std::vector<void*> room(max_depth);
    for (const pid_t tid : tids) traces.push_back(trace_thread(*responder, tables, tid, room));
  });
  if (error || no_memory) return error ? error : no_memory;
  for (const auto& [tid, pause, stop, pcs] : traces)
    visit({tid, pause, pcs.data(), pcs.size(), stop});
  return {};
}

}  // namespace sigwalk
