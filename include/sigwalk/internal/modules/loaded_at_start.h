// Which modules were loaded at start, and so can never be unloaded.
//
// The loader does not say, but its list does. dlopen adds to the end, so those modules come first.
// The loader's own entry is one of them. Each one after it is there because an earlier one needs
// it, so the first that nothing earlier asks for came from dlopen.

#ifndef SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_
#define SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_

#include <elf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/loader_list.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// A hash of what follows the last slash. A library is needed by its name and listed by its path.
class FileName {
 public:
  void add(char c) noexcept {
    hash_ = c == '/' ? 0 : scramble(hash_ + static_cast<std::uint8_t>(c));
  }
  [[nodiscard]] std::uint64_t hash() const noexcept { return hash_; }

  // For text that cannot go away.
  [[gnu::noinline]] static std::uint64_t hash_in_place(Address text) noexcept {
    FileName name;
    for (; text != 0 && load_integer<char>(text) != '\0'; ++text)
      name.add(load_integer<char>(text));
    return name.hash();
  }

 private:
  std::uint64_t hash_ = 0;
};

inline Address next_in_place(Address entry) noexcept {
  return load_word(entry + offsetof(LoaderEntry, next));
}

// Whether one of the entries from `first` to `last` needs a library that none of them is.
[[gnu::noinline]] inline bool is_still_needed(std::uint64_t name, Address first,
                                              Address last) noexcept {
  bool is_needed = false;
  bool is_there = false;
  for (Address at = first;; at = next_in_place(at)) {
    SIGWALK_INTERNAL_UNFILLED LoaderEntry entry;
    load_bytes(at, &entry, sizeof entry);
    Address strings = 0;
    for_each_dynamic_tag(entry.dynamic, [&](Address tag, Address value) noexcept {
      // glibc adds the bias to this address where it can write, and musl never does.
      if (tag == DT_STRTAB) strings = value < entry.load_bias ? value + entry.load_bias : value;
    });
    for_each_dynamic_tag(entry.dynamic, [&](Address tag, Address value) noexcept {
      if (tag != DT_SONAME && (tag != DT_NEEDED || is_needed)) return;
      if (FileName::hash_in_place(strings + value) != name) return;
      (tag == DT_SONAME ? is_there : is_needed) = true;
    });
    if (is_there || FileName::hash_in_place(entry.name) == name) return false;
    if (at == last) return is_needed;
  }
}

// The loader's own entry; 0 in a static program.
[[gnu::noinline]] inline Address find_loaders_entry(const LoaderList& list) noexcept {
  constexpr int kMaxEntries = 1 << 14;
  LoaderEntry entry{0, 0, 0, list.first, 0};
  for (int i = 0; i < kMaxEntries && list.loader_bias != 0; ++i) {
    const Address at = entry.next;
    if (!copy_exactly(at, &entry, sizeof entry)) break;
    if (entry.load_bias == list.loader_bias) return at;
  }
  return 0;
}

// The last entry that is known to be from the start. Relaxed: the entries were written before
// any code ran, and any value that a thread or handler stores or misses is true.
inline std::atomic<Address> last_entry_from_start{0};

[[gnu::noinline]] inline bool was_loaded_at_start(Address entry) noexcept {
  SIGWALK_INTERNAL_UNFILLED LoaderList list;
  if (!read_loader_list(find_loader_list(), list)) return false;
  Address last = last_entry_from_start.load(std::memory_order_relaxed);
  if (last == 0) last = find_loaders_entry(list);
  if (last == 0) return false;
  for (Address at = list.first;; at = next_in_place(at)) {
    if (at == last) last_entry_from_start.store(last, std::memory_order_relaxed);
    if (at == entry) return true;
    if (at != last) continue;
    // From here on an entry may be freed under our feet.
    last = next_in_place(at);
    FileName name;
    if (!for_each_character(name_in(last), [&](char c) noexcept { name.add(c); }) ||
        !is_still_needed(name.hash(), list.first, at)) {
      return false;
    }
  }
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_
