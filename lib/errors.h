#ifndef SIGWALK_LIB_ERRORS_H_
#define SIGWALK_LIB_ERRORS_H_

#include <cerrno>
#include <new>
#include <system_error>

namespace sigwalk::internal {

enum class Error {
  already_started = 1,
  not_started,
  signal_taken,
  bad_signal,
  bad_period,
  bad_timeout,
  bad_depth,
  bad_buffer_size,
  bad_source,
  bad_stack,
  bad_crash_signal,
};

// Its message names the cause, and it compares equal to the nearest std::errc.
std::error_code make_error(Error error) noexcept;

inline std::error_code last_system_error() noexcept { return {errno, std::generic_category()}; }

// Returns the error that `work` returns, or not_enough_memory if it throws std::bad_alloc. If the
// library is built without exceptions, running out of memory ends the process as `new` does.
template <class Work>
std::error_code attempt(Work work) {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
#else
  return work();
#endif
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_ERRORS_H_
