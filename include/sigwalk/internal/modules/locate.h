// Asks the kernel and the loader which module is at an address. Nothing here waits or is cached.

#ifndef SIGWALK_INTERNAL_MODULES_LOCATE_H_
#define SIGWALK_INTERNAL_MODULES_LOCATE_H_

#include <elf.h>

#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/elf_image.h"
#include "sigwalk/internal/modules/loaded_at_start.h"
#include "sigwalk/internal/modules/loader_list.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// What _dl_find_object fills in.
struct FoundObject {
  Address flags;
  Address low;
  Address high;
  Address entry;
  Address header;
  Address reserved[7];
};

// glibc answers without a lock from 2.35 on. Elsewhere the loader's list has to be searched.
inline bool loader_answers_quickly() noexcept { return arch::bound_find_object() != 0; }

[[gnu::always_inline]] inline bool find_object(Address pc, FoundObject& found) noexcept {
  using FindObject = int (*)(Address, FoundObject*) noexcept;
  return reinterpret_cast<FindObject>(pointer_to(arch::bound_find_object()))(pc, &found) == 0;
}

[[gnu::noinline]] inline bool describe_program(Module& module) noexcept {
  return read_layout(program_image(), module);
}

[[gnu::noinline]] inline bool describe_vdso(Module& module) noexcept {
  return read_layout(image_at(auxiliary_value(AT_SYSINFO_EHDR)), module);
}

// A static program has no loader to list these two.
inline bool describe_unlisted(Address pc, Module& module) noexcept {
  return (describe_program(module) && module.code.contains(pc)) ||
         (describe_vdso(module) && module.code.contains(pc));
}

// The layout of the module of a loader's entry, which may have its ELF header at `low`.
[[gnu::noinline]] inline bool read_listed_layout(Address entry, Address low,
                                                 Module& module) noexcept {
  SIGWALK_INTERNAL_UNFILLED LoaderEntry listed;
  if (!copy_exactly(entry, &listed, sizeof listed)) return false;
  const auto read = [&](const ElfImage& image) noexcept {
    return image.load_bias == listed.load_bias &&
           image.find_segment(PT_DYNAMIC).low == listed.dynamic && read_layout(image, module);
  };
  // Nearly all shared objects are linked at 0, and so begin at their bias.
  return read(image_at(listed.load_bias)) || read(image_at(low)) || read(program_image());
}

// From the first byte to the last of the module at `pc`; empty if there is none. Only if the loader
// answers quickly.
[[gnu::noinline]] inline Range loaded_extent(Address pc) noexcept {
  SIGWALK_INTERNAL_UNFILLED FoundObject found;
  return find_object(pc, found) ? Range{found.low, found.high} : Range{};
}

// Both return the module's entry, or 0.

[[gnu::noinline]] inline Address ask_loader(Address pc, Module& module) noexcept {
  SIGWALK_INTERNAL_UNFILLED FoundObject found;
  if (!find_object(pc, found)) return 0;
  if (read_listed_layout(found.entry, found.low, module)) return found.entry;
  // patchelf can leave the program headers where only the loader finds them. No segment is
  // known to be readable then, so all will be copied.
  clear_words(module);
  module.code = module.extent = {found.low, found.high};
  module.header = found.header;
  return copy_exactly(found.entry, &module.load_bias, kWordSize) ? found.entry : 0;
}

[[gnu::noinline]] inline Address search_loader_list(Address pc, Module& module) noexcept {
  constexpr int kTries = 3;
  Address nearest = 0;
  for (int i = 0; i < kTries; ++i) {
    Address bias = 0;
    const bool is_whole = for_each_loader_entry([&](Address at, const LoaderEntry& entry) noexcept {
      if (entry.load_bias <= bias || entry.load_bias > pc) return;
      bias = entry.load_bias;
      nearest = at;
    });
    if (is_whole) break;
  }
  return nearest != 0 && read_listed_layout(nearest, 0, module) ? nearest : 0;
}

// Finds the library at `pc`, or one nearby, and returns its entry, or 0.
inline Address locate_library(Address pc, Module& module) noexcept {
  return loader_answers_quickly() ? ask_loader(pc, module) : search_loader_list(pc, module);
}

// Another module may have taken this one's place before its witness was read, and then that
// witness would vouch for the wrong layout. So the layout is read again, between two equal
// witnesses.
[[gnu::always_inline]] inline bool identify_with_layout(Address entry, Module& module) noexcept {
  if (!identify(module)) return false;
  const Address alias = module.alias;
  const bool is_found = loader_answers_quickly() ? ask_loader(module.code.low, module) == entry
                                                 : read_listed_layout(entry, 0, module);
  module.entry = entry;
  return is_found && identify(module) && module.alias == alias;
}

// Whether the loader has a module at `pc` that begins where this one did. A witness cannot tell:
// two segments may map one page of a file, and then a library that comes back a page lower has the
// same bytes at the witness's address.
[[gnu::noinline]] inline bool is_in_place(const Module& module, Address pc) noexcept {
  if (loader_answers_quickly()) {
    const Range loaded = loaded_extent(pc);
    return loaded.low == page_floor(module.extent.low) && loaded.contains(module.witness);
  }
  Address load_bias = 0;
  return copy_exactly(module.entry, &load_bias, sizeof load_bias) && load_bias == module.load_bias;
}

// False if the module has gone. This code's own may have come from dlopen, but all that is known
// here goes with it.
inline bool settle_life(Address entry, Module& module) noexcept {
  const bool is_own = module.extent.contains(address_of(&first_loader_list));
  return module.is_program || is_own || is_vdso(module) || was_loaded_at_start(entry) ||
         identify_with_layout(entry, module);
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_LOCATE_H_
