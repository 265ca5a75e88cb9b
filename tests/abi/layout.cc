// The layouts that programs of this soname were built with. If one of these fails, follow
// "Changing the ABI" in CONTRIBUTING.md.

#include <cstddef>

#include <sigwalk/c_api.h>
#include <sigwalk/crash_handler.h>
#include <sigwalk/handshake.h>
#include <sigwalk/sampler.h>
#include <sigwalk/symbols.h>

namespace sigwalk {

// These may grow, with new fields beyond their present size.
static_assert(offsetof(Sample, time) == 64 && sizeof(Sample) == 72);
static_assert(offsetof(SamplerOptions, perf_under_seccomp) == 116 && sizeof(SamplerOptions) == 120);
static_assert(offsetof(SamplerStats, signal_lost) == 56 && sizeof(SamplerStats) == 64);
static_assert(offsetof(HandshakeOptions, handler_stack) == 48 && sizeof(HandshakeOptions) == 56);
static_assert(offsetof(ThreadTrace, stop) == 24 && sizeof(ThreadTrace) == 32);
static_assert(offsetof(CrashOptions, signals) == 8 && sizeof(CrashOptions) == 72);
static_assert(offsetof(sigwalk_crash_options, signals) == 16 &&
              sizeof(sigwalk_crash_options) == 80);
static_assert(offsetof(sigwalk_options, cache) == 48 && sizeof(sigwalk_options) == 56);
static_assert(offsetof(sigwalk_sample, time_ns) == 64 && sizeof(sigwalk_sample) == 72);
static_assert(offsetof(sigwalk_sampler_options, perf_under_seccomp) == 100 &&
              sizeof(sigwalk_sampler_options) == 104);
static_assert(offsetof(sigwalk_sampler_stats, signal_lost) == 72 &&
              sizeof(sigwalk_sampler_stats) == 80);
static_assert(offsetof(sigwalk_handshake_options, reserved) == 44 &&
              sizeof(sigwalk_handshake_options) == 48);
static_assert(offsetof(sigwalk_runtime, data) == 24 && sizeof(sigwalk_runtime) == 32);
static_assert(offsetof(sigwalk_thread_trace, stop) == 24 && sizeof(sigwalk_thread_trace) == 32);
static_assert(offsetof(sigwalk_module_report, table_bytes) == 32 &&
              sizeof(sigwalk_module_report) == 40);

// These cannot grow.
static_assert(sizeof(Sampler) == 8);
static_assert(sizeof(Handshake) == 8);
static_assert(sizeof(UnwindTables) == 8);
static_assert(sizeof(AlternateStack) == 16);
static_assert(sizeof(ModuleInfo) == 144 && sizeof(sigwalk_module_info) == 144);
static_assert(sizeof(Frame) == 24 && sizeof(Registers) == 40);
static_assert(sizeof(PerfEvent) == 24);
static_assert(sizeof(Runtime) == 24);
static_assert(sizeof(Trace) == 16);
static_assert(sizeof(internal::ModuleHooks) == 32);
static_assert(sizeof(internal::Callback<void()>) == 16);
static_assert(sizeof(sigwalk_trace) == 16);
static_assert(sizeof(sigwalk_registers) == 40);
static_assert(sizeof(sigwalk_trace_cache) == 6400);
static_assert(sizeof(sigwalk_deferral) == 16);

}  // namespace sigwalk
