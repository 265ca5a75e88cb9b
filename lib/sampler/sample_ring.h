// Bounded storage that any handler adds samples to without a lock. A sample is a
// header word, its weight, its time and its frames; the header is stored last.

#ifndef SIGWALK_LIB_SAMPLER_SAMPLE_RING_H_
#define SIGWALK_LIB_SAMPLER_SAMPLE_RING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "sigwalk/sampler.h"

namespace sigwalk::internal {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each end has its own cache line.
class SampleRing {
 public:
  // has_memory() says whether it worked.
  explicit SampleRing(std::size_t bytes) noexcept;
  SampleRing(const SampleRing&) = delete;
  SampleRing& operator=(const SampleRing&) = delete;
  ~SampleRing();

  [[nodiscard]] bool has_memory() const { return words_ != nullptr; }
  [[nodiscard]] bool is_empty() const { return head_.load() == tail_.load(); }

  // False if there is no room. Nothing may longjmp out of it: a sample that is
  // begun holds back all later ones until it is finished.
  bool push(const Sample& sample) noexcept;

  // The samples that were there when it began.
  std::size_t drain(Callback<void(const Sample&)> consume);

 private:
  using Word = std::atomic<std::uint64_t>;

  [[nodiscard]] Word& at(std::uint64_t position) const { return words_[position % capacity_]; }

  // A header releases its sample to drain(). Free words are 0.
  Word* words_ = nullptr;
  std::size_t capacity_;
  std::recursive_mutex one_drain_;
  // The end of the words that writers have taken. Relaxed: it only shares them out.
  alignas(64) std::atomic<std::uint64_t> head_{0};
  // The end of those that drain() has cleared, which it releases to writers.
  alignas(64) std::atomic<std::uint64_t> tail_{0};
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_SAMPLE_RING_H_
