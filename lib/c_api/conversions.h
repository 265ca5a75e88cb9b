// Between the C API's types and their C++ namesakes. All of it is async-signal-safe.

#ifndef SIGWALK_LIB_C_API_CONVERSIONS_H_
#define SIGWALK_LIB_C_API_CONVERSIONS_H_

#include <system_error>
#include <type_traits>

#include "sigwalk/c_api.h"
#include "sigwalk/collector.h"
#include "sigwalk/types.h"
#include "sigwalk/unwind_tables.h"

struct sigwalk_tables {  // NOLINT(readability-identifier-naming)
  sigwalk::UnwindTables tables;
};

namespace sigwalk::internal {

// A caller that was built with an older header has a shorter struct.
template <class Struct, class Field>
bool has_field(const Struct* value, Field Struct::*field) {
  return value != nullptr && address_of(&(value->*field) + 1) - address_of(value) <= value->size;
}

// `fallback` if the field is absent or 0.
template <class Struct, class Field>
Field field_or(const Struct* value, Field Struct::*field, std::common_type_t<Field> fallback = {}) {
  return has_field(value, field) && value->*field != Field{} ? value->*field : fallback;
}

// Options with no room for a single field were not set up, which would go unnoticed.
template <class Struct>
bool lacks_size(const Struct* options) {
  return options != nullptr && options->size < sizeof options->size;
}

inline int to_c(std::error_code error) {
  return error ? error.default_error_condition().value() : 0;
}

constexpr sigwalk_stop to_c(Stop stop) { return static_cast<sigwalk_stop>(stop); }
static_assert(to_c(Stop::root) == SIGWALK_STOP_ROOT &&
              to_c(Stop::end_of_chain) == SIGWALK_STOP_END_OF_CHAIN &&
              to_c(Stop::unreadable) == SIGWALK_STOP_UNREADABLE &&
              to_c(Stop::unknown_stack) == SIGWALK_STOP_UNKNOWN_STACK &&
              to_c(Stop::buffer_full) == SIGWALK_STOP_BUFFER_FULL &&
              to_c(Stop::visitor) == SIGWALK_STOP_VISITOR);

inline Foreign foreign_from_c(int foreign) {
  if (foreign == SIGWALK_FOREIGN_CACHE) return Foreign::cache;
  return foreign == SIGWALK_FOREIGN_STOP ? Foreign::stop : Foreign::copy;
}

static_assert(static_cast<int>(HandlerStack::automatic) == SIGWALK_STACK_AUTOMATIC &&
              static_cast<int>(HandlerStack::alternate) == SIGWALK_STACK_ALTERNATE &&
              static_cast<int>(HandlerStack::interrupted) == SIGWALK_STACK_INTERRUPTED);

inline Runtime from_c(const sigwalk_runtime* runtime) {
  return {field_or(runtime, &sigwalk_runtime::add_frames),
          field_or(runtime, &sigwalk_runtime::is_busy), field_or(runtime, &sigwalk_runtime::data)};
}

inline const ucontext_t& context_at(const void* context) {
  return *static_cast<const ucontext_t*>(context);
}

// Empty ones for null.
const UnwindTables& tables_or_none(const sigwalk_tables* tables);

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_C_API_CONVERSIONS_H_
