#ifndef SIGWALK_LIB_OUT_OF_MEMORY_H_
#define SIGWALK_LIB_OUT_OF_MEMORY_H_

#include <new>
#include <system_error>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Runs `work`, and turns std::bad_alloc into an error. If the library is built
// without exceptions, running out of memory ends the process as `new` always does.
template <class Work>
std::error_code catch_out_of_memory(Work work) {
#ifdef __cpp_exceptions
  try {
    work();
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
#else
  work();
#endif
  return {};
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_OUT_OF_MEMORY_H_
