// Reading this process's memory through the kernel.

#ifndef SIGWALK_BENCH_HARNESS_OWN_MEMORY_H_
#define SIGWALK_BENCH_HARNESS_OWN_MEMORY_H_

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {

// Remembered, so that a rival pays for one system call and not two.
inline pid_t own_pid() {
  static pid_t pid = [] {
    pthread_atfork(nullptr, nullptr, [] { pid = getpid(); });
    return getpid();
  }();
  return pid;
}

// The first byte of each of up to RivalProbe::kMaxPages pages, and room for a copy.
class FirstBytes {
 public:
  FirstBytes(char* first, std::size_t pages) : copy_{bytes_, pages} {
    const std::size_t stride = page_size();
    for (std::size_t page = 0; page < pages; ++page) {
      iovec& source = sources_[page];
      source.iov_base = first + page * stride;
      source.iov_len = 1;
    }
  }

  [[nodiscard]] const iovec* sources() const { return sources_; }
  [[nodiscard]] const iovec* copy() const { return &copy_; }

 private:
  iovec sources_[RivalProbe::kMaxPages];
  char bytes_[RivalProbe::kMaxPages];
  iovec copy_;
};

// The published probe. Returns how many pages from `first` on can be read.
inline std::size_t readable_pages(char* first, std::size_t pages) {
  const FirstBytes bytes(first, pages);
  const ssize_t read = process_vm_readv(own_pid(), bytes.copy(), 1, bytes.sources(), pages, 0);
  return read < 0 ? 0 : static_cast<std::size_t>(read);
}

// Throws Unavailable in a sandbox or an emulator.
inline void require_process_vm_readv() {
  char byte = 0;
  if (readable_pages(&byte, 1) != 1) throw Unavailable("process_vm_readv is refused");
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_OWN_MEMORY_H_
