// backtrace() and _Unwind_Backtrace by exact walks, for programs that know nothing of sigwalk. They
// are in one file, so that a static link takes both or neither.

#include <dlfcn.h>
#include <unwind.h>

#include <atomic>
#include <cstddef>

#include "lib/backtrace/function_facts.h"
#include "lib/backtrace/libgcc_context.h"
#include "sigwalk/exact.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
// Of all the libraries that have _Unwind_GetIP, only libgcc has this.
[[gnu::weak]] void __register_frame_info_table_bases(void*, void*, void*, void*);

// The static target asks the linker for it.
extern const char sigwalk_backtrace_is_linked;
const char sigwalk_backtrace_is_linked = 0;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sigwalk::internal {
namespace {

using UnwindBacktrace = _Unwind_Reason_Code (*)(_Unwind_Trace_Fn, void*);

// A Sink, as in unwind/sinks.h. A visitor would not get the stack pointer.
class CallbackSink {
 public:
  static constexpr Stop kRefusal = Stop::visitor;

  struct State {
    _Unwind_Trace_Fn callback;
    void* data;
    FactFinder facts{};
    LibgccContext context{};
    Address last_sp = 0;
  };

  explicit CallbackSink(State& state) noexcept : state_(&state) {}

  bool accept(const Registers& frame, std::size_t& depth) noexcept { return put(frame, depth++); }
  static bool has_room(std::size_t, std::size_t) noexcept { return true; }

  [[gnu::noinline]] bool put(Registers frame, std::size_t) noexcept {
    state_->last_sp = frame.sp;
    const FunctionFacts facts =
        frame.pc != 0 ? state_->facts.find(key_of(frame) - 1) : FunctionFacts{};
    return state_->callback(state_->context.at(frame, facts), state_->data) == _URC_NO_REASON;
  }

 private:
  State* state_;
};

[[gnu::noinline]] bool accessors_are_libgccs() {
  const auto start_of_module = [](Address function) {
    Module module{};
    return ModuleFinder().find(function, ModuleFinder::Effort::all, module) ? module.code.low : 0;
  };
  return start_of_module(address_of(&_Unwind_GetIP)) ==
         start_of_module(address_of(&__register_frame_info_table_bases));
}

UnwindBacktrace next_unwinder() {
  return reinterpret_cast<UnwindBacktrace>(dlsym(RTLD_NEXT, "_Unwind_Backtrace"));
}

// A callback reads its context with the first _Unwind_GetIP in the loader's order. If that is of
// another unwinder, such as libunwind, only that one can make contexts for it. This library needs
// libgcc, so the choice is settled when it is loaded. Null if we can serve.
UnwindBacktrace other_unwinder() {
  // Relaxed: whoever misses it, on any thread or in a handler, finds the same again.
  constexpr Address kUnknown = 1;
  static std::atomic<Address> known{kUnknown};
  Address found = known.load(std::memory_order_relaxed);
  if (found == kUnknown) {
    found = accessors_are_libgccs() ? 0 : address_of(next_unwinder());
    known.store(found, std::memory_order_relaxed);
  }
  return reinterpret_cast<UnwindBacktrace>(pointer_to(found));
}

// dlsym takes the loader's lock, which a first call from a handler must not. And libgcc learns the
// sizes of the registers in its own first walk; until then its _Unwind_GetGR aborts.
[[gnu::constructor]] void prepare_unwinder() {
  const UnwindBacktrace libgccs = other_unwinder() == nullptr ? next_unwinder() : nullptr;
  if (libgccs != nullptr)
    libgccs([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

[[gnu::noinline]] _Unwind_Reason_Code call_for_each_frame(Registers start,
                                                          _Unwind_Trace_Fn callback, void* data) {
  CallbackSink::State state{callback, data};
  CallbackSink sink(state);
  const Trace trace = walk_by_rules(*no_tables.get(), {}, sink, start);
  // Beyond the root, libgcc reports one more frame, with no pc.
  const Registers beyond{0, state.last_sp + (arch::kHasLinkRegister ? 0 : kWordSize), 0, 0, true};
  if (trace.stop == Stop::visitor || (trace.stop == Stop::root && !sink.put(beyond, 0)))
    return _URC_FATAL_PHASE1_ERROR;
  return _URC_END_OF_STACK;
}

}  // namespace
}  // namespace sigwalk::internal

using namespace sigwalk::internal;

#pragma GCC visibility push(default)
extern "C" {

[[gnu::noinline]] int backtrace(void** pcs, int capacity) {
  if (capacity <= 0) return 0;
  return static_cast<int>(
      sigwalk::unwind(sigwalk::exact, callers_registers(), pcs, static_cast<std::size_t>(capacity))
          .depth);
}

// Weak, since libgcc has it in one file with all that a statically linked program needs to throw.
[[gnu::weak, gnu::noinline]] _Unwind_Reason_Code _Unwind_Backtrace(_Unwind_Trace_Fn callback,
                                                                   void* data) {
  // The other is reached by a jump, or this function would be its first frame.
  if (const UnwindBacktrace other = other_unwinder()) return other(callback, data);
  return call_for_each_frame(callers_registers(), callback, data);
}

}  // extern "C"
#pragma GCC visibility pop
