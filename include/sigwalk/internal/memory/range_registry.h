// Registered stacks, or code: a chained hash table that handlers read without a lock.
//
// A range of at most 2^k bytes is filed under the 2^k-byte cell where it starts,
// so an address is looked up in its own cell and the one below, for each k in
// use. The table never grows, and entries are reused but never freed, so a
// reader can follow any pointer that it has loaded.
//
// Invariant WHOLE: every chain is intact after each single store. A handler that
// interrupts a writer, and the child of a fork, need nothing finished.

#ifndef SIGWALK_INTERNAL_MEMORY_RANGE_REGISTRY_H_
#define SIGWALK_INTERNAL_MEMORY_RANGE_REGISTRY_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Every atomic is stored with release and loaded with acquire, by writers under
// the mutex and by readers on any thread, the writer's included. So a reader
// that sees an entry sees its fields, and one that sees the fields of a reused
// entry sees the removal that came before.
//
// Entries inherit from Payload, whose fields are atomic in the same way.
template <class Payload, int BucketBits>
class RangeRegistry {
 public:
  struct Entry : Payload {
    std::atomic<Address> low{0};
    std::atomic<Address> high{0};
    std::atomic<Entry*> next{nullptr};
    RangeRegistry* registry = nullptr;  // Another module may be the one to remove it.
  };

  // A registered range that contains `address`, or an empty one. Signal-safe.
  [[nodiscard]] Range find(Address address) const noexcept {
    return find(address, [](const Payload&) noexcept {});
  }

  // If a range is found, the last call of `read` saw that range's payload, whole.
  template <class Read>
  [[nodiscard]] Range find(Address address, Read read) const noexcept {
    for (std::uint64_t scales = scales_.load(kAcquire); scales != 0; scales &= scales - 1) {
      const int scale = __builtin_ctzll(scales);
      // A stack fills from its top, which is more often than not in its second cell.
      Range range = find_in(bucket_of((address >> scale) - 1, scale), address, read);
      if (range.empty()) range = find_in(bucket_of(address >> scale, scale), address, read);
      if (!range.empty()) return range;
    }
    return {};
  }

  // Null if out of memory. `range` must be neither empty nor over 2^63 bytes.
  Entry* add(Range range) noexcept {
    return add(range, [](Payload&) noexcept {});
  }

  template <class Fill>
  Entry* add(Range range, Fill fill) noexcept {
    const Lock lock(mutex_);
    Entry* const entry = take_entry();
    if (entry == nullptr) return nullptr;
    std::atomic<Entry*>& head = heads_[bucket_of(range)];
    fill(*entry);
    entry->low.store(range.low, kRelease);
    entry->high.store(range.high, kRelease);
    entry->next.store(head.load(kAcquire), kRelease);
    const int scale = scale_of(range);
    ++population_[scale];
    scales_.fetch_or(std::uint64_t{1} << scale, kRelease);
    head.store(entry, kRelease);
    return entry;
  }

  void remove(Entry& entry) noexcept {
    const Lock lock(mutex_);
    const Range range{entry.low.load(kAcquire), entry.high.load(kAcquire)};
    const std::size_t bucket = bucket_of(range);
    std::atomic<Entry*>* link = &heads_[bucket];
    while (link->load(kAcquire) != &entry) link = &link->load(kAcquire)->next;
    link->store(entry.next.load(kAcquire), kRelease);
    removals_[bucket % kStripes].fetch_add(1, kRelease);
    entry.next.store(unused_.load(kAcquire), kRelease);
    unused_.store(&entry, kRelease);
    const int scale = scale_of(range);
    if (--population_[scale] == 0) scales_.fetch_and(~(std::uint64_t{1} << scale), kRelease);
  }

  // The thread that held the mutex is gone, and WHOLE makes that harmless.
  void unlock_in_child() noexcept { pthread_mutex_init(&mutex_, nullptr); }

 private:
  static constexpr auto kAcquire = std::memory_order_acquire;
  static constexpr auto kRelease = std::memory_order_release;
  static constexpr std::size_t kBuckets = std::size_t{1} << BucketBits;
  static constexpr std::size_t kStripes = 1024;

  // std::mutex may throw, and needs the C++ runtime linked.
  class Lock {
   public:
    explicit Lock(pthread_mutex_t& mutex) noexcept : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { pthread_mutex_unlock(&mutex_); }

   private:
    pthread_mutex_t& mutex_;
  };

  static constexpr int scale_of(Range range) noexcept {
    return 64 - __builtin_clzll((range.high - range.low - 1) | 1);
  }

  // Neighbouring cells get neighbouring buckets, so a pool of stacks touches
  // few of the table's pages.
  static constexpr std::size_t bucket_of(Address cell, int scale) noexcept {
    constexpr Address kScatter = 0x9e3779b1;
    return (cell + ((cell >> BucketBits) * 64 + static_cast<Address>(scale)) * kScatter) % kBuckets;
  }

  static constexpr std::size_t bucket_of(Range range) noexcept {
    return bucket_of(range.low >> scale_of(range), scale_of(range));
  }

  // A removed entry may be reused under the reader's feet, so the reader starts
  // again after any removal nearby. It never waits: only a writer's progress can
  // make it retry.
  template <class Read>
  [[nodiscard]] Range find_in(std::size_t bucket, Address address, Read read) const noexcept {
    const std::atomic<std::uint64_t>& removals = removals_[bucket % kStripes];
    std::uint64_t seen = removals.load(kAcquire);
    for (const Entry* entry = heads_[bucket].load(kAcquire); entry != nullptr;) {
      const Range range{entry->low.load(kAcquire), entry->high.load(kAcquire)};
      read(*entry);
      entry = entry->next.load(kAcquire);
      if (const std::uint64_t now = removals.load(kAcquire);
          SIGWALK_INTERNAL_UNLIKELY(now != seen)) {
        seen = now;
        entry = heads_[bucket].load(kAcquire);
      } else if (range.contains(address)) {
        return range;
      }
    }
    return {};
  }

  Entry* take_entry() noexcept {
    if (Entry* const entry = unused_.load(kAcquire)) {
      unused_.store(entry->next.load(kAcquire), kRelease);
      return entry;
    }
    void* const memory = std::malloc(sizeof(Entry));
    if (memory == nullptr) return nullptr;
    auto* const entry = new (memory) Entry;
    entry->registry = this;
    return entry;
  }

  std::atomic<std::uint64_t> scales_{0};  // Bit k is set while population_[k] is not 0.
  std::atomic<std::uint64_t> removals_[kStripes] = {};
  std::atomic<Entry*> heads_[kBuckets] = {};

  pthread_mutex_t mutex_ = {};  // As PTHREAD_MUTEX_INITIALIZER is, in glibc and musl.
  std::atomic<Entry*> unused_{nullptr};
  std::size_t population_[64] = {};
};

struct NoPayload {};
using StackRegistry = RangeRegistry<NoPayload, 20>;

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_RANGE_REGISTRY_H_
