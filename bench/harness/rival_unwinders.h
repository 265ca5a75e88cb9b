// Frame-pointer walks that stay safe with process_vm_readv and remember nothing
// from one walk to the next.

#ifndef SIGWALK_BENCH_HARNESS_RIVAL_UNWINDERS_H_
#define SIGWALK_BENCH_HARNESS_RIVAL_UNWINDERS_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "bench/harness/frame_record.h"
#include "bench/harness/mapping.h"
#include "bench/harness/own_memory.h"
#include "bench/harness/unwinders.h"

namespace sigwalk::bench {

// A Reader's read() fetches one record, or returns false.
template <class Reader>
[[gnu::noinline]] std::size_t checked_loop(void** pcs, std::size_t capacity) {
  Reader reader;
  FrameRecord record{static_cast<const FrameRecord*>(__builtin_frame_address(0)), nullptr};
  std::size_t depth = 0;
  while (depth < capacity && record.caller != nullptr && reader.read(record.caller, record)) {
    pcs[depth++] = record.return_address;
  }
  return depth;
}

// Has the kernel copy kSize bytes whenever a record lies outside the last copy.
template <std::size_t kSize>
class CopyingReader {
 public:
  bool read(const FrameRecord* frame, FrameRecord& record) {
    const auto address = reinterpret_cast<std::uintptr_t>(frame);
    if (address < low_ || address + sizeof record > high_) {
      const iovec local{window_, kSize};
      const iovec remote{const_cast<FrameRecord*>(frame), kSize};
      const ssize_t copied = process_vm_readv(own_pid(), &local, 1, &remote, 1, 0);
      if (copied < static_cast<ssize_t>(sizeof record)) return false;
      low_ = address;
      high_ = address + static_cast<std::size_t>(copied);
    }
    std::memcpy(&record, window_ + (address - low_), sizeof record);
    return true;
  }

 private:
  std::uintptr_t low_ = 0;
  std::uintptr_t high_ = 0;
  char window_[kSize];
};

// Probes kPages pages whenever a record lies outside those probed last, then loads.
template <std::size_t kPages>
class ProbingReader {
 public:
  bool read(const FrameRecord* frame, FrameRecord& record) {
    if (!is_readable(&frame->caller) || !is_readable(&frame->return_address)) return false;
    record = *frame;
    return true;
  }

 private:
  bool is_readable(const void* word) {
    const auto address = reinterpret_cast<std::uintptr_t>(word);
    if (address - low_ < size_) return true;
    low_ = address & ~(page_size() - 1);
    char* const page = static_cast<char*>(const_cast<void*>(word)) - (address - low_);
    size_ = readable_pages(page, kPages) * page_size();
    return size_ != 0;
  }

  std::uintptr_t low_ = 0;
  std::size_t size_ = 0;
};

inline constexpr auto kUnwindPerRead =
    unwind_with<checked_loop<CopyingReader<sizeof(FrameRecord)>>>;
inline constexpr auto kUnwindPerPage = unwind_with<checked_loop<ProbingReader<1>>>;
inline constexpr auto kUnwindBatched = unwind_with<checked_loop<ProbingReader<8>>>;
inline constexpr auto kUnwindFromCopy = unwind_with<checked_loop<CopyingReader<32 << 10>>>;

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_RIVAL_UNWINDERS_H_
