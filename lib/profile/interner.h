// Gives each distinct value a number, from 0 up. If memory runs out, the numbers stay as they were.

#ifndef SIGWALK_LIB_PROFILE_INTERNER_H_
#define SIGWALK_LIB_PROFILE_INTERNER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace sigwalk::internal::profile {

// After this, so many push_back() calls cannot fail for want of memory.
template <class T>
void make_room(std::vector<T>& items, std::size_t count = 1) {
  if (items.capacity() - items.size() < count) items.reserve(2 * items.size() + count);
}

// A key costs its own size and 8 to 16 bytes. A node of std::unordered_map would cost 40 more.
template <class Key>
class Interner {
 public:
  // If `key` is new, keep(key) is stored in its place. The two must be equal.
  template <class Keep>
  std::uint32_t intern(Key key, Keep keep) {
    if (2 * keys_.size() >= slots_.size()) grow();
    std::uint32_t& id = slot_of(key);
    if (id == kFree) {
      keys_.push_back(keep(key));
      id = static_cast<std::uint32_t>(keys_.size() - 1);
    }
    return id;
  }

  std::uint32_t intern(Key key) {
    return intern(key, [](Key same) { return same; });
  }

  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  Key operator[](std::size_t id) const { return keys_[id]; }

 private:
  static constexpr std::uint32_t kFree = UINT32_MAX;

  // The slot that has the key's id, or else the free one where that belongs.
  std::uint32_t& slot_of(Key key) {
    // The hash of an integer is the integer, so its bits need mixing.
    const std::uint64_t hash = std::hash<Key>()(key) * 0x9e3779b97f4a7c15U;
    std::size_t slot = hash >> (64 - slot_bits_);
    while (slots_[slot] != kFree && keys_[slots_[slot]] != key) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slots_[slot];
  }

  void grow() {
    slots_ = std::vector<std::uint32_t>(std::size_t{2} << slot_bits_, kFree);
    ++slot_bits_;
    std::uint32_t id = 0;
    for (const Key key : keys_) slot_of(key) = id++;
  }

  std::deque<Key> keys_;              // Unlike a vector, it never needs room for two copies.
  std::vector<std::uint32_t> slots_;  // A hash table of ids, at most half full.
  int slot_bits_ = 0;
};

// The same for strings, of which it keeps copies that never move.
class StringInterner {
 public:
  StringInterner() = default;
  StringInterner(const StringInterner&) = delete;
  StringInterner& operator=(const StringInterner&) = delete;

  std::uint32_t intern(std::string_view bytes) {
    return copies_.intern(bytes, [this](std::string_view fresh) { return copy_of(fresh); });
  }

  [[nodiscard]] std::size_t size() const { return copies_.size(); }
  std::string_view operator[](std::size_t id) const { return copies_[id]; }

 private:
  static constexpr std::size_t kBlockSize = 64 << 10;

  std::string_view copy_of(std::string_view bytes) {
    if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < bytes.size()) {
      blocks_.emplace_back().reserve(std::max(kBlockSize, bytes.size()));
    }
    const std::string_view block = blocks_.back().append(bytes);
    return block.substr(block.size() - bytes.size());
  }

  std::deque<std::string> blocks_;  // None grows beyond the room that it began with.
  Interner<std::string_view> copies_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_INTERNER_H_
