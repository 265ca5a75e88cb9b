// Pages for a case to work on.

#ifndef SIGWALK_BENCH_HARNESS_MAPPING_H_
#define SIGWALK_BENCH_HARNESS_MAPPING_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "bench/harness/case.h"

namespace sigwalk::bench {

inline std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

// Owns private anonymous memory.
class Mapping {
 public:
  explicit Mapping(std::size_t size, int protection = PROT_READ | PROT_WRITE)
      : data_(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
        size_(size) {
    if (data_ == MAP_FAILED) throw Unavailable("not enough address space");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(data_, size_); }

  [[nodiscard]] char* data() const { return static_cast<char*>(data_); }
  [[nodiscard]] std::size_t size() const { return size_; }

  // Unwritten pages would all be the kernel's one page of zeros.
  void populate() const { std::memset(data_, 1, size_); }

 private:
  void* data_;
  std::size_t size_;
};

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_MAPPING_H_
