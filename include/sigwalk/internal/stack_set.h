// The hash table behind StackTable.
//
// It is an array of slots, searched linearly, and a heap of records, each a depth and its frames.
// A thread writes a whole record to space of its own, and then puts it into the first empty slot
// with one compare-and-swap. A slot never changes again, so its number serves as the id, and all
// who search for one stack meet the same slots in the same order. Two that add it at once therefore
// race for one slot, and the loser finds the winner's record there.
//
// Nobody waits. A thread that is interrupted, or never comes back, has only taken a record's space.

#ifndef SIGWALK_INTERNAL_STACK_SET_H_
#define SIGWALK_INTERNAL_STACK_SET_H_

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/words.h"

namespace sigwalk::internal {

// Not hidden, since a member of a hidden type would hide StackTable. All zeros is a full table.
struct StackSetData {
  // Each is 0, or has some bits of a hash above the place of a record's first frame. The swap
  // releases the record, and every load acquires it, for other threads and for handlers alike.
  std::atomic<std::uint64_t>* slots = nullptr;
  void** heap = nullptr;
  std::size_t heap_words = 0;
  std::size_t max_stacks = 0;
  std::uint32_t slot_count = 0;
  // A search reads only the fields above, and this keeps additions off their cache line.
  char gap[64] = {};
  // Space that is given back may go to another thread, or to a handler. So giving it back releases
  // the writes to it, and taking it acquires them.
  std::atomic<std::size_t> used_words{0};
  // These two order nothing.
  std::atomic<std::size_t> stacks{0};
  std::atomic<std::uint64_t> refused{0};
};

#pragma GCC visibility push(hidden)
inline namespace SIGWALK_INTERNAL_REVISION {

class StackSet {
 public:
  explicit StackSet(StackSetData& data) noexcept : data_(data) {}

  // Returns 0 or an errno value.
  static int create(std::size_t max_stacks, std::size_t mean_depth, StackSetData& data) noexcept {
    if (max_stacks > std::size_t{1} << 31 ||
        mean_depth >= kPlaceMask / 2 / greater(max_stacks, 1)) {
      return EINVAL;
    }
    // With a third of the slots empty, a search for a stack that is there looks at two on average.
    const std::size_t slot_count = max_stacks + max_stacks / 2 + 1;
    // The loser of a race may leave a record unused, and threads that run the same code race often.
    const std::size_t heap_words = 2 * max_stacks * (mean_depth + 1);
    void* const memory =
        mmap(nullptr, (slot_count + heap_words) * kWordSize, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return ENOMEM;
    data.slots = static_cast<std::atomic<std::uint64_t>*>(memory);
    data.heap = static_cast<void**>(memory) + slot_count;
    data.heap_words = heap_words;
    data.max_stacks = max_stacks;
    data.slot_count = static_cast<std::uint32_t>(slot_count);
    return 0;
  }

  void destroy() const noexcept {
    if (data_.slots != nullptr)
      munmap(data_.slots, (data_.slot_count + data_.heap_words) * kWordSize);
  }

  // The slot's number plus one, or 0 if there is no room.
  std::uint32_t intern(void* const* pcs, std::size_t depth) noexcept {
    const std::uint64_t hash = hash_of(pcs, depth);
    const std::uint64_t tag = hash << kPlaceBits;
    const std::uint32_t slot_count = data_.slot_count;
    auto index = static_cast<std::uint32_t>((hash >> 32) * slot_count >> 32);
    std::size_t own_place = 0;
    std::uint32_t id = 0;
    for (std::uint32_t left = slot_count; left != 0; --left) {
      std::atomic<std::uint64_t>& slot = data_.slots[index];
      std::uint64_t entry = slot.load(std::memory_order_acquire);
      if (entry == 0) {
        if (own_place == 0) own_place = write_record(pcs, depth);
        if (own_place == 0) {
          // The last room may have gone to this very stack since the load.
          entry = slot.load(std::memory_order_acquire);
          if (entry == 0) break;
        } else if (slot.compare_exchange_strong(entry, tag | own_place,
                                                std::memory_order_acq_rel)) {
          data_.stacks.fetch_add(1, std::memory_order_relaxed);
          return index + 1;
        }
      }
      if ((entry & ~kPlaceMask) == tag && record_is(entry & kPlaceMask, pcs, depth)) {
        id = index + 1;
        break;
      }
      if (++index == slot_count) index = 0;
    }
    if (own_place != 0) give_back(own_place, depth);
    if (id == 0) data_.refused.fetch_add(1, std::memory_order_relaxed);
    return id;
  }

  // Null if no stack has the id.
  void* const* find(std::uint32_t id, std::size_t& depth) const noexcept {
    if (id - 1 >= data_.slot_count) return nullptr;
    const std::size_t place = data_.slots[id - 1].load(std::memory_order_acquire) & kPlaceMask;
    if (place == 0) return nullptr;
    depth = address_of(data_.heap[place - 1]);
    return data_.heap + place;
  }

  // Each pair of frames is multiplied by itself, so no multiplication waits for another. The key
  // differs from one pair to the next, which makes their order count.
  static std::uint64_t hash_of(void* const* pcs, std::size_t depth) noexcept {
    constexpr std::uint64_t kKeyStep = 0x9e3779b97f4a7c15;
    const auto mix = [](std::uint64_t a, std::uint64_t b, std::uint64_t key) noexcept {
      __extension__ const auto product = static_cast<unsigned __int128>(a + key) * (b ^ ~key);
      return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
    };
    std::uint64_t key = kKeyStep;
    std::uint64_t sum = depth == 0 ? 0 : mix(address_of(pcs[depth - 1]), depth, key);
    for (std::size_t i = 0; i + 1 < depth; i += 2) {
      key += kKeyStep;
      sum += mix(address_of(pcs[i]), address_of(pcs[i + 1]), key);
    }
    return scramble(sum);
  }

 private:
  static constexpr int kPlaceBits = 40;
  static constexpr std::uint64_t kPlaceMask = (std::uint64_t{1} << kPlaceBits) - 1;

  bool record_is(std::size_t place, void* const* pcs, std::size_t depth) const noexcept {
    void* const* const frames = data_.heap + place;
    if (address_of(frames[-1]) != depth) return false;
    Address difference = 0;
    for (std::size_t i = 0; i < depth; ++i)
      difference |= address_of(frames[i]) ^ address_of(pcs[i]);
    return difference == 0;
  }

  // Returns the place of its first frame, or 0 if there is no room. Threads that pass the test of
  // the count together may each add a stack, which the spare slots allow for.
  std::size_t write_record(void* const* pcs, std::size_t depth) noexcept {
    if (data_.stacks.load(std::memory_order_relaxed) >= data_.max_stacks) return 0;
    std::size_t used = data_.used_words.load(std::memory_order_relaxed);
    do {
      if (depth >= data_.heap_words - used) return 0;
    } while (
        !data_.used_words.compare_exchange_weak(used, used + 1 + depth, std::memory_order_acquire));
    // Volatile, or the loop would become a call to memcpy, which may be bound lazily.
    void* volatile* const record = data_.heap + used;
    record[0] = pointer_to(depth);
    for (std::size_t i = 0; i < depth; ++i) record[1 + i] = pcs[i];
    return used + 1;
  }

  // Only the last record can be given back. The loser of a race has most often written that one.
  void give_back(std::size_t place, std::size_t depth) noexcept {
    std::size_t end = place + depth;
    data_.used_words.compare_exchange_strong(end, place - 1, std::memory_order_release,
                                             std::memory_order_relaxed);
  }

  StackSetData& data_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
#pragma GCC visibility pop

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_STACK_SET_H_
