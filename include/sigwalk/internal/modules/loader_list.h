// The list of modules that every loader keeps for debuggers, read without the loader's lock.
// Another thread may free an entry at any time, so all is read through the probe.

#ifndef SIGWALK_INTERNAL_MODULES_LOADER_LIST_H_
#define SIGWALK_INTERNAL_MODULES_LOADER_LIST_H_

#include <elf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/elf_image.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// The public start of a link_map.
struct LoaderEntry {
  Address load_bias;
  Address name;
  Address dynamic;
  Address next;
  Address previous;
};

// The address of the path under which the module was loaded; 0 if the entry has gone.
inline Address name_in(Address entry) noexcept {
  Address name = 0;
  return copy_exactly(entry + offsetof(LoaderEntry, name), &name, sizeof name) ? name : 0;
}

// An r_debug, which heads the list of one namespace.
struct LoaderList {
  int version;
  Address first;
  Address breakpoint;
  int state;
  Address loader_bias;
  Address next_namespace;  // From version 2 on.
};

// The kernel says where its headers are. A static program does not say where they should be, but
// has them behind its ELF header.
[[gnu::noinline]] inline ElfImage program_image() noexcept {
  ElfImage image{auxiliary_value(AT_PHDR), auxiliary_value(AT_PHNUM), 0};
  const Range own = image.find_segment(PT_PHDR);
  image.load_bias =
      own.empty() ? image_at(page_floor(image.headers)).load_bias : image.headers - own.low;
  return image;
}

// Relaxed: whoever misses it, on any thread or in a handler, finds the same again.
inline std::atomic<Address> first_loader_list{0};

// 0 if there is no loader.
[[gnu::noinline]] inline Address find_loader_list() noexcept {
  Address list = first_loader_list.load(std::memory_order_relaxed);
  if (list != 0) return list;
  const Range dynamic = program_image().find_segment(PT_DYNAMIC);
  for (Address at = dynamic.low; dynamic.contains(at, sizeof(Elf64_Dyn)); at += sizeof(Elf64_Dyn)) {
    if (load_word(at) == DT_DEBUG) list = load_word(at + kWordSize);
  }
  // musl's loader, run as a command, goes on passing for the program, and has no such tag.
  if (list == 0 && arch::bound_debug_address() != 0) list = load_word(arch::bound_debug_address());
  first_loader_list.store(list, std::memory_order_relaxed);
  return list;
}

inline bool read_loader_list(Address address, LoaderList& list) noexcept {
  constexpr std::size_t kOldSize = offsetof(LoaderList, next_namespace);
  list.next_namespace = 0;
  return copy_exactly(address, &list, kOldSize) &&
         (list.version < 2 || copy_exactly(address, &list, sizeof list));
}

// Calls visit(address, entry) for the modules of all namespaces. False if the list changed
// meanwhile, and so some may have been left out or made up.
template <class Visit>
[[gnu::always_inline]] inline bool for_each_loader_entry(Visit visit) noexcept {
  int steps_left = 1 << 14;  // Freed entries may form a ring.
  bool is_whole = true;
  SIGWALK_INTERNAL_UNFILLED LoaderList list;
  SIGWALK_INTERNAL_UNFILLED LoaderEntry entry;
  for (Address head = find_loader_list(); head != 0; head = list.next_namespace) {
    if (--steps_left < 0 || !read_loader_list(head, list)) return false;
    for (Address at = list.first, previous = 0; at != 0; previous = at, at = entry.next) {
      if (--steps_left < 0 || !copy_exactly(at, &entry, sizeof entry)) return false;
      is_whole = is_whole && entry.previous == previous;
      visit(at, entry);
    }
  }
  return is_whole;
}

// Calls visit(character) up to the terminator. False if that was not reached.
template <class Visit>
[[gnu::always_inline]] inline bool for_each_character(Address text, Visit visit) {
  constexpr std::size_t kLongestPath = 4096;
  SIGWALK_INTERNAL_UNFILLED char part[64];
  for (Address at = text; at - text < kLongestPath;) {
    const std::size_t size = lesser(sizeof part, kPageSize - at % kPageSize);
    if (!copy_exactly(at, part, size)) return false;
    for (std::size_t i = 0; i < size; ++i) {
      if (part[i] == '\0') return true;
      visit(part[i]);
    }
    at += size;
  }
  return false;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_LOADER_LIST_H_
