// The names that have been found, by address. Like every cache here it has a fixed size, may lose
// any entry, and makes nobody wait.

#ifndef SIGWALK_LIB_SYMBOLS_NAME_CACHE_H_
#define SIGWALK_LIB_SYMBOLS_NAME_CACHE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "lib/os/text.h"
#include "sigwalk/internal/words.h"

namespace sigwalk::internal {

// All zeros is empty. A name is a chain of pieces, of which each has the key of the next. That key
// is a hash of the rest of the name, so pieces of two names can never be joined into a third.
class NameCache {
 public:
  // `key` is an address or its alias, and not 0.
  bool find(Address key, Text& name) const noexcept {
    Piece piece;  // NOLINT(*-member-init): load() fills it.
    for (; load(key, piece); key = piece.next) {
      const bool is_last = piece.next <= sizeof piece.text;
      name.text({piece.text, is_last ? piece.next : sizeof piece.text});
      if (is_last || name.is_full()) return true;
    }
    name.clear();
    return false;
  }

  void insert(Address key, std::string_view name) noexcept {
    constexpr std::size_t kSize = sizeof(Piece::text);
    std::size_t start = name.empty() ? 0 : (name.size() - 1) / kSize * kSize;
    for (Address next = name.size() - start;; start -= kSize) {
      Piece piece{next, {}};
      if (!name.empty()) std::memcpy(piece.text, &name[start], lesser(name.size() - start, kSize));
      if (start == 0) return store(key, piece);
      for (const char c : piece.text) next = scramble(next + static_cast<unsigned char>(c));
      next |= kNoAddress;
      store(next, piece);
    }
  }

 private:
  static constexpr Address kNoAddress = Address{1} << 63;
  // Keys are scattered, so a few stacks touch every page. In a larger cache those faults take as
  // long as all the rest of finding a name in a small program.
  static constexpr std::size_t kSets = 256;
  static constexpr std::size_t kWays = 4;

  struct Piece {
    Address next;  // In the last piece, its length.
    char text[40];
  };

  // A CheckedSlot's sum would take as long as all the rest of a lookup. The price of a version is
  // that a writer which siglongjmp or fork leaves behind costs the cache one slot for good.
  //
  // The version is odd during a write. Each word's store releases that, and each load acquires it,
  // so a reader on any thread, or in a handler, that sees a new word sees a new version after it.
  struct Slot {
    std::atomic<std::uint64_t> version;
    std::atomic<Address> key;
    std::atomic<Address> words[kWordsIn<Piece>];
  };

  static std::size_t first_way(Address key) noexcept {
    return (key * 0x9e3779b97f4a7c15 >> 40) % kSets * kWays;
  }

  bool load(Address key, Piece& piece) const noexcept {
    for (std::size_t way = 0; way < kWays; ++way) {
      const Slot& slot = slots_[first_way(key) + way];
      const std::uint64_t version = slot.version.load(std::memory_order_acquire);
      if (slot.key.load(std::memory_order_acquire) != key || version % 2 != 0) continue;
      for (std::size_t i = 0; i < kWordsIn<Piece>; ++i)
        reinterpret_cast<AnyWord*>(&piece)[i] = slot.words[i].load(std::memory_order_acquire);
      return slot.version.load(std::memory_order_relaxed) == version;
    }
    return false;
  }

  // The slot that has the key, or else one that has been written least.
  Slot& choose_slot(Address key) noexcept {
    Slot* const set = slots_ + first_way(key);
    const auto wear = [&](const Slot& slot) {
      const std::uint64_t version = slot.version.load(std::memory_order_relaxed);
      if (version % 2 != 0) return ~std::uint64_t{0};
      return slot.key.load(std::memory_order_relaxed) == key ? 0 : version + 1;
    };
    return *std::min_element(set, set + kWays,
                             [&](const Slot& a, const Slot& b) { return wear(a) < wear(b); });
  }

  void store(Address key, const Piece& piece) noexcept {
    Slot& slot = choose_slot(key);
    std::uint64_t version = slot.version.load(std::memory_order_relaxed);
    if (version % 2 != 0 || !slot.version.compare_exchange_strong(version, version + 1)) return;
    slot.key.store(key, std::memory_order_release);
    for (std::size_t i = 0; i < kWordsIn<Piece>; ++i)
      slot.words[i].store(reinterpret_cast<const AnyWord*>(&piece)[i], std::memory_order_release);
    slot.version.store(version + 2, std::memory_order_release);
  }

  alignas(64) Slot slots_[kSets * kWays];
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SYMBOLS_NAME_CACHE_H_
