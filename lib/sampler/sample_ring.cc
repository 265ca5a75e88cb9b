#include "lib/sampler/sample_ring.h"

#include <sys/mman.h>

#include <vector>

#include "lib/errors.h"

namespace sigwalk::internal {
namespace {

constexpr std::size_t kFixedWords = 3;
constexpr int kWipeOnFork = 18;  // MADV_WIPEONFORK, which old headers lack.
constexpr auto kRelaxed = std::memory_order_relaxed;

// Never 0, since no thread's id is.
std::uint64_t header_of(const Sample& sample) {
  return static_cast<std::uint64_t>(sample.tid) << 40 |
         static_cast<std::uint64_t>(sample.in_collector) << 39 |
         static_cast<std::uint64_t>(sample.stop) << 32 | sample.runtime_depth << 16 | sample.depth;
}

Sample sample_from(std::uint64_t header) {
  Sample sample{};
  sample.tid = static_cast<pid_t>(header >> 40);
  sample.in_collector = (header >> 39 & 1) != 0;
  sample.stop = static_cast<Stop>(header >> 32 & 0x7f);
  sample.runtime_depth = header >> 16 & 0xffff;
  sample.depth = header & 0xffff;
  return sample;
}

}  // namespace

// Populated now, and not shared with children, so that handlers take no page faults.
SampleRing::SampleRing(std::size_t bytes) noexcept : capacity_(bytes / sizeof(Word)) {
  void* const memory = mmap(nullptr, capacity_ * sizeof(Word), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) return;
  madvise(memory, capacity_ * sizeof(Word), kWipeOnFork);
  words_ = static_cast<Word*>(memory);
}

SampleRing::~SampleRing() {
  if (words_ != nullptr) munmap(words_, capacity_ * sizeof(Word));
}

bool SampleRing::push(const Sample& sample) noexcept {
  const std::size_t size = kFixedWords + sample.depth + sample.runtime_depth;
  std::uint64_t start = head_.load(kRelaxed);
  do {
    if (start + size > tail_.load(std::memory_order_acquire) + capacity_) return false;
  } while (!head_.compare_exchange_weak(start, start + size, kRelaxed));

  std::size_t index = start % capacity_;
  Word& header = words_[index];
  const auto put = [&](std::uint64_t value) {
    if (++index == capacity_) index = 0;
    words_[index].store(value, kRelaxed);
  };
  put(static_cast<std::uint64_t>(sample.weight.count()));
  put(static_cast<std::uint64_t>(sample.time.time_since_epoch().count()));
  for (std::size_t i = 0; i < sample.depth; ++i) put(address_of(sample.pcs[i]));
  for (std::size_t i = 0; i < sample.runtime_depth; ++i) put(sample.runtime_frames[i]);
  header.store(header_of(sample), std::memory_order_release);
  return true;
}

std::size_t SampleRing::drain(Callback<void(const Sample&)> consume) {
  const std::lock_guard lock(one_drain_);
  std::vector<void*> pcs;
  std::vector<std::uintptr_t> runtime_frames;
  std::size_t count = 0;
  for (const std::uint64_t end = head_.load(kRelaxed); tail_.load(kRelaxed) < end; ++count) {
    std::uint64_t position = tail_.load(kRelaxed);
    const std::uint64_t header = at(position).load(std::memory_order_acquire);
    Sample sample = sample_from(header);
    if (header == 0 || attempt([&] {
          pcs.resize(sample.depth);
          runtime_frames.resize(sample.runtime_depth);
          return std::error_code();
        })) {
      break;
    }
    const auto take = [&] {
      Word& word = at(position++);
      const std::uint64_t value = word.load(kRelaxed);
      word.store(0, kRelaxed);
      return value;
    };
    take();
    sample.weight = std::chrono::nanoseconds(take());
    sample.time += std::chrono::nanoseconds(take());
    for (void*& pc : pcs) pc = pointer_to(take());
    for (std::uintptr_t& frame : runtime_frames) frame = take();
    tail_.store(position, std::memory_order_release);
    sample.pcs = pcs.data();
    sample.runtime_frames = runtime_frames.data();
    consume(sample);
  }
  return count;
}

}  // namespace sigwalk::internal
