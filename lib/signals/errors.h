#ifndef SIGWALK_LIB_SIGNALS_ERRORS_H_
#define SIGWALK_LIB_SIGNALS_ERRORS_H_

#include <cerrno>
#include <cstddef>
#include <system_error>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

inline constexpr std::size_t kMaxDepth = 65535;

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
};

// Its message names the cause, and it compares equal to the nearest std::errc.
std::error_code make_error(Error error) noexcept;

inline std::error_code last_system_error() noexcept { return {errno, std::generic_category()}; }

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SIGNALS_ERRORS_H_
