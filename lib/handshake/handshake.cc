#include "sigwalk/handshake.h"

#include <memory>
#include <vector>

#include "lib/abi.h"
#include "lib/errors.h"
#include "lib/handshake/channel.h"
#include "lib/os/proc.h"
#include "lib/process/cancellation.h"
#include "lib/process/life_cycle.h"

namespace sigwalk {
namespace internal {
namespace {

class HandshakeRun final : public Run {
 public:
  HandshakeRun(SignalUse use, const HandshakeOptions& options, const ModuleHooks& hooks)
      : Run(use), channel(options, hooks) {}

  std::error_code begin(std::shared_ptr<void>&) override { return {}; }
  bool on_signal(Visit& visit, const siginfo_t&, ucontext_t& context) override {
    return channel.answer(visit, context);
  }
  void silence() noexcept override { channel.close(); }
  bool go_on_in_child() noexcept override {
    channel.reset_in_child();
    return true;
  }

  Channel channel;
};

bool is_valid_timeout(nanoseconds timeout) {
  return timeout > nanoseconds(0) && timeout <= std::chrono::hours(1);
}

struct OwnedTrace {
  pid_t tid;
  Pause pause;
  Trace trace;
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
    pause = channel.pause(tid, Channel::Reading::native_stack, read).pause;
  }
  if (pause != Pause::held) trace = {0, Stop::end_of_chain};
  std::vector<void*> pcs(room.data(), room.data() + trace.depth);
  if (pcs.empty()) pcs.push_back(nullptr);  // So that pcs[0] can always be read.
  return {tid, pause, trace, std::move(pcs)};
}

// Kept apart so that Handshake::answer() calls only noexcept functions. It then has no table of
// its own for the C++ runtime to consult, and a cancellation can unwind it from any instruction.
[[gnu::noinline]] bool answer_with_signals_blocked(LifeCycle& cycle,
                                                   const ucontext_t& context) noexcept {
  static constexpr siginfo_t kNoInfo{};
  return cycle.deliver(kNoInfo, const_cast<ucontext_t&>(context));
}

}  // namespace
}  // namespace internal

using namespace internal;

Handshake::~Handshake() { LifeCycle::destroy(state_); }

std::error_code Handshake::start_sized(const HandshakeOptions& given, std::size_t size,
                                       const ModuleHooks& hooks, SharedLayout) noexcept {
  HandshakeOptions options = widened(given, size);
  options.handler_stack = choose_stack(options.handler_stack, options.runtime);
  const SignalUse use{options.signal, Role::handshake, options.handler_stack,
                      options.install_handler};
  if (!is_valid_timeout(options.answer_timeout) || !is_valid_timeout(options.pause_timeout)) {
    return make_error(Error::bad_timeout);
  }
  if (const std::error_code error = check_signal_use(use)) return error;
  // The user's own handler runs on the stack that the user chose for it.
  if (!options.install_handler) options.handler_stack = HandlerStack::interrupted;
  const Uncancellable uncancellable;
  return attempt([&] {
    return LifeCycle::start(state_, std::make_shared<HandshakeRun>(use, options, hooks));
  });
}

void Handshake::stop() noexcept { LifeCycle::stop(state_); }

bool Handshake::answer(const ucontext_t& context) noexcept {
  auto* const cycle = static_cast<LifeCycle*>(state_.load());
  if (cycle == nullptr) return false;
  const std::uint64_t mask = block_signals_for_visit();
  const bool has_served = answer_with_signals_blocked(*cycle, context);
  unblock_signals_after_visit(mask);
  return has_served;
}

Pause Handshake::pause_erased(pid_t tid, Callback<void(const ucontext_t&)> read) {
  const auto run = LifeCycle::running<HandshakeRun>(state_);
  return run ? run->channel.pause(tid, Channel::Reading::managed_memory, read).pause
             : Pause::no_answer;
}

std::error_code Handshake::trace_erased(const UnwindTables& tables,
                                        Callback<void(const ThreadTrace&)> visit,
                                        std::size_t max_depth) {
  const auto run = LifeCycle::running<HandshakeRun>(state_);
  if (!run) return make_error(Error::not_started);
  if (max_depth == 0 || max_depth > kMaxDepth) return make_error(Error::bad_depth);

  std::vector<OwnedTrace> traces;
  const std::error_code failure = attempt([&] {
    const Uncancellable uncancellable;
    std::vector<pid_t> tids;
    const std::error_code error = ThreadList().read(tids);
    std::vector<void*> room(max_depth);
    for (const pid_t tid : tids) traces.push_back(trace_thread(run->channel, tables, tid, room));
    return error;
  });
  if (failure) return failure;
  for (const auto& [tid, pause, trace, pcs] : traces) {
    visit({tid, pause, pcs.data(), trace.depth, trace.stop});
  }
  return {};
}

}  // namespace sigwalk
