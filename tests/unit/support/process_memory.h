// The test process's real memory.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_PROCESS_MEMORY_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_PROCESS_MEMORY_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <fstream>
#include <system_error>

#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Whether a sanitizer shadows memory and replaces malloc.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kHasShadowMemory = true;
#elif defined(__has_feature)
inline constexpr bool kHasShadowMemory =
    __has_feature(address_sanitizer) + __has_feature(thread_sanitizer) != 0;
#else
inline constexpr bool kHasShadowMemory = false;
#endif

inline std::size_t system_page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

// 0 without /proc.
inline std::size_t resident_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * system_page_size();
}

// Fresh read-write pages.
class Mapping {
 public:
  explicit Mapping(std::size_t size)
      : data_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        size_(size) {
    if (address_of(data_) == ~Address{0}) {
      throw std::system_error(errno, std::generic_category(), "mmap");
    }
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(data_, size_); }

  [[nodiscard]] Range range() const { return {address_of(data_), address_of(data_) + size_}; }

 private:
  void* data_;
  std::size_t size_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_PROCESS_MEMORY_H_
