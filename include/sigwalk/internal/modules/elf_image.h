// Makes a Module from the headers of a loaded ELF file. All is read through the probe, since the
// file may be on its way out.

#ifndef SIGWALK_INTERNAL_MODULES_ELF_IMAGE_H_
#define SIGWALK_INTERNAL_MODULES_ELF_IMAGE_H_

#include <elf.h>

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// 0 if the kernel gave none, as with the vDSO under an emulator. getauxval sets errno then.
[[gnu::noinline]] inline Address auxiliary_value(Address type) noexcept {
  int* const error = arch::bound_errno_location()();
  const int before = *error;
  const Address value = arch::bound_getauxval()(type);
  *error = before;
  return value;
}

inline bool is_vdso(const Module& module) noexcept {
  return module.extent.low == auxiliary_value(AT_SYSINFO_EHDR);
}

// Program headers in memory, and the difference between their addresses and the real ones.
struct ElfImage {
  Address headers = 0;
  std::size_t count = 0;
  Address load_bias = 0;

  // False if they cannot all be read.
  template <class Visit>
  [[nodiscard, gnu::always_inline]] bool for_each_segment(Visit visit) const noexcept {
    constexpr std::size_t kBatch = 4;
    SIGWALK_INTERNAL_UNFILLED Elf64_Phdr batch[kBatch];
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t size = lesser(kBatch, count - i) * sizeof *batch;
      if (i % kBatch == 0 && !copy_exactly(headers + i * sizeof *batch, batch, size)) return false;
      const Elf64_Phdr& segment = batch[i % kBatch];
      const Address low = load_bias + segment.p_vaddr;
      visit(segment, Range{low, low + segment.p_memsz});
    }
    return true;
  }

  // The first of this type; empty if there is none.
  [[nodiscard, gnu::noinline]] Range find_segment(std::uint32_t type) const noexcept {
    Range found;
    const bool is_whole = for_each_segment([&](const Elf64_Phdr& segment, Range range) noexcept {
      if (segment.p_type == type && found.empty()) found = range;
    });
    return is_whole ? found : Range{};
  }
};

// The image whose ELF header is at `address`. It has no headers if none is.
[[gnu::noinline]] inline ElfImage image_at(Address address) noexcept {
  constexpr std::uint32_t kMagic = 0x464c457f;
  SIGWALK_INTERNAL_UNFILLED Elf64_Ehdr header;
  if (!copy_exactly(address, &header, sizeof header) ||
      load_integer<std::uint32_t>(address_of(&header)) != kMagic ||
      header.e_phentsize != sizeof(Elf64_Phdr)) {
    return {};
  }
  ElfImage image{address + header.e_phoff, header.e_phnum, 0};
  image.load_bias = address - page_floor(image.find_segment(PT_LOAD).low);
  return image;
}

[[gnu::always_inline]] inline Range build_id_in(Range notes, std::size_t alignment) noexcept {
  constexpr std::uint32_t kGnu = 0x554e47;
  constexpr int kMaxNotes = 16;
  const auto aligned = [&](Address at) noexcept { return at + (notes.low - at) % alignment; };
  Address at = notes.low;
  for (int i = 0; i < kMaxNotes; ++i) {
    struct {
      Elf64_Nhdr sizes;
      std::uint32_t owner;
    } note{};
    if (!notes.contains(at, sizeof note) || !copy_exactly(at, &note, sizeof note)) break;
    const Address low = aligned(at + sizeof note.sizes + note.sizes.n_namesz);
    if (note.sizes.n_type == NT_GNU_BUILD_ID && note.sizes.n_namesz == sizeof kGnu &&
        note.owner == kGnu && notes.contains(low, note.sizes.n_descsz)) {
      return {low, low + note.sizes.n_descsz};
    }
    at = aligned(low + note.sizes.n_descsz);
  }
  return {};
}

[[gnu::noinline]] inline bool read_segments(const ElfImage& image, Module& module) noexcept {
  const auto extend = [](Range& hull, Range part) noexcept {
    hull = hull.empty() ? part : Range{lesser(hull.low, part.low), greater(hull.high, part.high)};
  };
  const bool is_whole =
      image.for_each_segment([&](const Elf64_Phdr& segment, Range range) noexcept {
        if (segment.p_type == PT_NOTE && module.build_id.empty()) {
          module.build_id = build_id_in(range, segment.p_align == 8 ? 8 : 4);
        }
        if (segment.p_type != PT_LOAD || range.empty()) return;
        extend(module.extent, range);
        if ((segment.p_flags & PF_X) != 0) extend(module.code, range);
        // Without a header to point at it, .eh_frame is looked for among the read-only data. Some
        // linkers put that in the segment of the code.
        const bool has_rules =
            module.header != 0 ? range.contains(module.header)
                               : segment.p_flags == PF_R ||
                                     (segment.p_flags == (PF_R | PF_X) && module.segment.empty());
        if (has_rules && (segment.p_flags & PF_R) != 0) module.segment = range;
      });
  return is_whole && !module.code.empty();
}

// Fills in where things are, and leaves the module permanent. False if it has no code.
[[gnu::noinline]] inline bool read_layout(const ElfImage& image, Module& module) noexcept {
  clear_words(module);
  module.load_bias = image.load_bias;
  module.is_program = image.headers == auxiliary_value(AT_PHDR);
  module.header = image.find_segment(PT_GNU_EH_FRAME).low;
  return read_segments(image, module);
}

// Gives a module that can be unloaded its witness and alias. False if it has gone already.
[[gnu::noinline]] inline bool identify(Module& module) noexcept {
  module.life = Module::Life::identified;
  module.witness = module.build_id.low;
  module.witness_size = static_cast<std::uint32_t>(module.build_id.high - module.build_id.low);
  // A shorter id was chosen by hand, and two builds may share it.
  if (module.witness_size < kWordSize || module.witness_size > kMaxWitnessSize) {
    // Its first bytes show at least that a module of much the same layout is there. That one's
    // code may be longer, so only its FDEs can say where the code ends.
    module.code = module.extent;
    module.life = Module::Life::anonymous;
    module.witness = module.header != 0 ? module.header : module.extent.low;
    module.witness_size = 16;
  }
  module.alias = present_alias(module);
  return module.alias != 0;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_ELF_IMAGE_H_
