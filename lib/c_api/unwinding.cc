#include <cerrno>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "lib/c_api/conversions.h"
#include "lib/unwind_tables/empty_tables.h"
#include "sigwalk/code_registration.h"
#include "sigwalk/crash_report.h"
#include "sigwalk/trace_cache.h"

#undef sigwalk_unwind
#undef sigwalk_walk
#undef sigwalk_write_trace

struct sigwalk_code_registration {  // NOLINT(readability-identifier-naming)
  sigwalk::CodeRegistration registration;
};

namespace sigwalk::internal {
namespace {

constexpr sigwalk_trace kNoTrace{0, SIGWALK_STOP_END_OF_CHAIN};

// `own_frames` are those of this library that the walk starts in.
Options from_c(const sigwalk_options* options, std::size_t own_frames = 0) {
  const std::size_t skip = field_or(options, &sigwalk_options::skip);
  return {greater(skip, skip + own_frames),
          foreign_from_c(field_or(options, &sigwalk_options::foreign)),
          field_or(options, &sigwalk_options::parked) != 0};
}

// Null for frame pointers.
const UnwindTables* rules_of(const sigwalk_options* options) {
  const sigwalk_tables* const tables = field_or(options, &sigwalk_options::tables);
  const bool is_exact = field_or(options, &sigwalk_options::exact) != 0;
  return tables != nullptr || is_exact ? &tables_or_none(tables) : nullptr;
}

// Null unless the rules are read on demand.
TraceCache* cache_of(const sigwalk_options* options) {
  static_assert(sizeof(TraceCache) <= sizeof(sigwalk_trace_cache));
  static_assert(alignof(TraceCache) == 8);
  sigwalk_trace_cache* const room = field_or(options, &sigwalk_options::cache);
  const bool is_on_demand = room != nullptr && options->exact != 0 && options->tables == nullptr;
  return is_on_demand ? reinterpret_cast<TraceCache*>(room) : nullptr;
}

Registers from_c(const sigwalk_registers& registers) {
  return {registers.pc, registers.sp, registers.fp, registers.lr, registers.pc_is_return_address};
}

struct Visitor {
  sigwalk_visitor visit;
  void* data;

  bool operator()(const Frame& frame) const {
    const sigwalk_frame converted{frame.pc, frame.frame_address, frame.pc_is_return_address};
    return visit(data, &converted);
  }
};

// In both, `start` is a context, registers, or nothing: the function that they are
// inlined into, which is then left out.

template <class... Start>
[[gnu::always_inline]] inline sigwalk_trace unwind_from(void** pcs, std::size_t capacity,
                                                        const sigwalk_options* given,
                                                        const Start&... start) {
  const Options options = from_c(given, sizeof...(start) == 0 ? 1 : 0);
  const UnwindTables* const tables = rules_of(given);
  Trace trace{};
  if (TraceCache* const cache = cache_of(given)) {
    trace = cache->unwind(exact, start..., pcs, capacity, options);
  } else if (tables != nullptr) {
    trace = sigwalk::unwind(*tables, start..., pcs, capacity, options);
  } else {
    trace = sigwalk::unwind(start..., pcs, capacity, options);
  }
  return {trace.depth, to_c(trace.stop)};
}

template <class... Start>
[[gnu::always_inline]] inline sigwalk_trace visit_from(const Visitor visitor,
                                                       const sigwalk_options* given,
                                                       const Start&... start) {
  if (visitor.visit == nullptr) return {0, SIGWALK_STOP_VISITOR};
  const Options options = from_c(given, sizeof...(start) == 0 ? 1 : 0);
  const UnwindTables* const tables = rules_of(given);
  const Trace trace = tables != nullptr ? sigwalk::walk(*tables, start..., visitor, options)
                                        : sigwalk::walk(start..., visitor, options);
  return {trace.depth, to_c(trace.stop)};
}

}  // namespace

const UnwindTables& tables_or_none(const sigwalk_tables* tables) {
  return tables != nullptr ? tables->tables : empty_tables();
}

}  // namespace sigwalk::internal

using namespace sigwalk::internal;

const char* sigwalk_stop_to_string(sigwalk_stop stop) {
  return to_string(static_cast<sigwalk::Stop>(stop));
}

void* sigwalk_frame_instruction(const sigwalk_frame* frame) {
  if (frame == nullptr) return nullptr;
  return sigwalk::Frame{frame->pc, frame->frame_address, frame->pc_is_return_address}.instruction();
}

[[gnu::noinline]] sigwalk_trace sigwalk_unwind(void** pcs, size_t capacity,
                                               const sigwalk_options* options) {
  return unwind_from(pcs, capacity, options);
}

sigwalk_trace sigwalk_unwind_context(const void* context, void** pcs, size_t capacity,
                                     const sigwalk_options* options) {
  return context != nullptr ? unwind_from(pcs, capacity, options, context_at(context)) : kNoTrace;
}

sigwalk_trace sigwalk_unwind_registers(const sigwalk_registers* registers, void** pcs,
                                       size_t capacity, const sigwalk_options* options) {
  return registers != nullptr ? unwind_from(pcs, capacity, options, from_c(*registers)) : kNoTrace;
}

[[gnu::noinline]] sigwalk_trace sigwalk_walk(sigwalk_visitor visitor, void* data,
                                             const sigwalk_options* options) {
  return visit_from({visitor, data}, options);
}

sigwalk_trace sigwalk_walk_context(const void* context, sigwalk_visitor visitor, void* data,
                                   const sigwalk_options* options) {
  return context != nullptr ? visit_from({visitor, data}, options, context_at(context)) : kNoTrace;
}

sigwalk_trace sigwalk_walk_registers(const sigwalk_registers* registers, sigwalk_visitor visitor,
                                     void* data, const sigwalk_options* options) {
  return registers != nullptr ? visit_from({visitor, data}, options, from_c(*registers)) : kNoTrace;
}

[[gnu::noinline]] bool sigwalk_write_trace(int descriptor, const sigwalk_tables* tables,
                                           const void* context, size_t max_frames,
                                           const sigwalk_options* options) {
  const sigwalk::UnwindTables& known = tables_or_none(tables);
  if (max_frames == 0) max_frames = 256;
  if (context == nullptr)
    return sigwalk::write_trace(descriptor, known, max_frames, from_c(options, 1));
  return sigwalk::write_trace(descriptor, known, context_at(context), max_frames, from_c(options));
}

int sigwalk_register_code(const void* eh_frame, size_t size,
                          sigwalk_code_registration** registration) {
  if (registration == nullptr) return EINVAL;
  *registration = nullptr;
  sigwalk::CodeRegistration made(eh_frame, size);
  if (!made) return to_c(made.error());
  *registration = new (std::nothrow) sigwalk_code_registration{std::move(made)};
  return *registration != nullptr ? 0 : ENOMEM;
}

void sigwalk_unregister_code(sigwalk_code_registration* registration) { delete registration; }

sigwalk_tables*(sigwalk_tables_create)() { return new (std::nothrow) sigwalk_tables; }

void sigwalk_tables_destroy(sigwalk_tables* tables) { delete tables; }

int sigwalk_tables_refresh(sigwalk_tables* tables,
                           void (*on_added)(void*, const sigwalk_module_report*), void* data) {
  if (tables == nullptr) return EINVAL;
  // The user's function may load a library, so it must wait until the loader's lock is free.
  std::vector<std::pair<std::string, AddedModule>> added;
  const auto keep = [&](const AddedModule& module) { added.emplace_back(module.path, module); };
  if (const std::error_code error = refresh_tables(tables->tables, keep)) return to_c(error);
  for (const auto& [path, module] : added) {
    const sigwalk_module_report converted{path.c_str(), module.functions, module.unsupported,
                                          module.damaged, module.table_bytes};
    if (on_added != nullptr) on_added(data, &converted);
  }
  return 0;
}
