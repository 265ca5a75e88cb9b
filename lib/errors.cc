#include "lib/errors.h"

#include <string>

namespace sigwalk::internal {
namespace {

struct Meaning {
  std::errc condition;
  const char* message;
};

Meaning meaning_of(Error error) {
  constexpr auto kInvalid = std::errc::invalid_argument;
  switch (error) {
    case Error::already_started:
      return {std::errc::operation_in_progress, "already started"};
    case Error::not_started:
      return {std::errc::operation_not_permitted, "not started"};
    case Error::signal_taken:
      return {std::errc::device_or_resource_busy,
              "the signal already has a handler; choose another"};
    case Error::bad_signal:
      return {kInvalid, "the signal is unsuitable, or belongs to faults, job control or libc"};
    case Error::bad_period:
      return {kInvalid, "the period must be from 50 microseconds to an hour"};
    case Error::bad_timeout:
      return {kInvalid, "a timeout must be positive, and at most an hour"};
    case Error::bad_depth:
      return {kInvalid, "max_depth must be from 1 to 65535"};
    case Error::bad_buffer_size:
      return {kInvalid, "buffer_bytes must be from 4 KiB to 1 TiB"};
    case Error::bad_source:
      return {kInvalid, "that source of samples cannot do this"};
    case Error::bad_stack:
      return {kInvalid, "handler_stack is none of the three"};
    case Error::bad_crash_signal:
      return {kInvalid, "a crash's signal must be one that can be caught, and that ends a process"};
  }
  return {kInvalid, "unknown error"};
}

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "sigwalk"; }
  [[nodiscard]] std::string message(int value) const override {
    return meaning_of(static_cast<Error>(value)).message;
  }
  [[nodiscard]] std::error_condition default_error_condition(int value) const noexcept override {
    return meaning_of(static_cast<Error>(value)).condition;
  }
};

// Never destroyed: an error may be looked at during exit.
union Immortal {
  constexpr Immortal() : category() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default)
  Category category;
} const immortal;

}  // namespace

std::error_code make_error(Error error) noexcept {
  return {static_cast<int>(error), immortal.category};
}

}  // namespace sigwalk::internal
