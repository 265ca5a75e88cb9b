#include "sigwalk/collector.h"

#include <cerrno>
#include <chrono>
#include <new>

#include "lib/c_api/conversions.h"
#include "sigwalk/handshake.h"

struct sigwalk_handshake {  // NOLINT(readability-identifier-naming)
  sigwalk::Handshake handshake;
};

using namespace sigwalk::internal;
using sigwalk::DeferSamples;
using sigwalk::Pause;

namespace {

constexpr sigwalk_pause pause_to_c(Pause pause) { return static_cast<sigwalk_pause>(pause); }
static_assert(pause_to_c(Pause::held) == SIGWALK_PAUSE_HELD &&
              pause_to_c(Pause::left) == SIGWALK_PAUSE_LEFT &&
              pause_to_c(Pause::declined) == SIGWALK_PAUSE_DECLINED &&
              pause_to_c(Pause::no_answer) == SIGWALK_PAUSE_NO_ANSWER &&
              pause_to_c(Pause::no_thread) == SIGWALK_PAUSE_NO_THREAD);

static_assert(sizeof(DeferSamples) <= sizeof(sigwalk_deferral));

}  // namespace

bool sigwalk_collector_is_busy(const sigwalk_runtime* runtime, const void* context) {
  return context == nullptr || sigwalk::collector_is_busy(from_c(runtime), context_at(context));
}

void sigwalk_defer_begin(sigwalk_deferral* scope) {
  if (scope != nullptr) new (scope) DeferSamples;
}

void sigwalk_defer_end(sigwalk_deferral* scope) {
  if (scope != nullptr) std::launder(reinterpret_cast<DeferSamples*>(scope))->~DeferSamples();
}

bool sigwalk_defer_signal(const void* info, void* context) {
  return info != nullptr && context != nullptr &&
         sigwalk::defer_signal(*static_cast<const siginfo_t*>(info),
                               *static_cast<ucontext_t*>(context));
}

int sigwalk_block_during_handlers(int signal, const int* handled, size_t count) {
  if (handled == nullptr && count != 0) return EINVAL;
  // All or nothing, as in C++, whose list cannot be made at run time.
  for (size_t i = 0; i < count; ++i) {
    struct sigaction action {};
    if (sigaction(handled[i], nullptr, &action) != 0) return errno;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return EINVAL;
  }
  for (size_t i = 0; i < count; ++i) {
    if (const int error = to_c(sigwalk::block_during_handlers(signal, {handled[i]}))) return error;
  }
  return 0;
}

sigwalk_handshake*(sigwalk_handshake_create)() { return new (std::nothrow) sigwalk_handshake; }

void sigwalk_handshake_destroy(sigwalk_handshake* handshake) { delete handshake; }

int sigwalk_handshake_start(sigwalk_handshake* handshake,
                            const sigwalk_handshake_options* options) {
  using Given = sigwalk_handshake_options;
  using std::chrono::nanoseconds;
  if (handshake == nullptr || lacks_size(options)) return EINVAL;
  sigwalk::HandshakeOptions chosen{};
  chosen.signal = field_or(options, &Given::signal, chosen.signal);
  chosen.install_handler = !field_or(options, &Given::own_handler);
  chosen.answer_timeout =
      nanoseconds(field_or(options, &Given::answer_timeout_ns, chosen.answer_timeout.count()));
  chosen.pause_timeout =
      nanoseconds(field_or(options, &Given::pause_timeout_ns, chosen.pause_timeout.count()));
  if (lacks_size(field_or(options, &Given::runtime))) return EINVAL;
  chosen.runtime = from_c(field_or(options, &Given::runtime));
  chosen.handler_stack =
      static_cast<sigwalk::HandlerStack>(field_or(options, &Given::handler_stack));
  return to_c(handshake->handshake.start(chosen));
}

void sigwalk_handshake_stop(sigwalk_handshake* handshake) {
  if (handshake != nullptr) handshake->handshake.stop();
}

sigwalk_pause sigwalk_handshake_pause(sigwalk_handshake* handshake, pid_t tid,
                                      void (*read)(void*, const void*), void* data) {
  if (handshake == nullptr || read == nullptr) return SIGWALK_PAUSE_NO_ANSWER;
  return pause_to_c(
      handshake->handshake.pause(tid, [&](const ucontext_t& context) { read(data, &context); }));
}

int sigwalk_handshake_trace_all_threads(sigwalk_handshake* handshake, const sigwalk_tables* tables,
                                        size_t max_depth,
                                        void (*visit)(void*, const sigwalk_thread_trace*),
                                        void* data) {
  if (handshake == nullptr || visit == nullptr) return EINVAL;
  const auto convert = [&](const sigwalk::ThreadTrace& trace) {
    const sigwalk_thread_trace converted{trace.tid, pause_to_c(trace.pause), trace.pcs, trace.depth,
                                         to_c(trace.stop)};
    visit(data, &converted);
  };
  return to_c(handshake->handshake.trace_all_threads(tables_or_none(tables), convert, max_depth));
}

bool sigwalk_handshake_answer(sigwalk_handshake* handshake, const void* context) {
  return handshake != nullptr && context != nullptr &&
         handshake->handshake.answer(context_at(context));
}
