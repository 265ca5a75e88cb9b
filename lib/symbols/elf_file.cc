#include "lib/symbols/elf_file.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "sigwalk/internal/config.h"

namespace sigwalk::internal {
namespace {

bool covers(const Elf64_Sym& symbol, Address address) {
  if (SIGWALK_INTERNAL_LIKELY(address - symbol.st_value > symbol.st_size)) return false;
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) return false;
  const int type = ELF64_ST_TYPE(symbol.st_info);
  const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
  // Assembly often gives no size. Nothing then says how far the function goes.
  if (symbol.st_size == 0) return is_function;
  return address - symbol.st_value < symbol.st_size &&
         (is_function || type == STT_OBJECT || type == STT_NOTYPE);
}

}  // namespace

// False if the table could not be read to its end.
template <class Entry, class Visit>
bool ElfFile::for_each_entry(Span table, Visit visit) const noexcept {
  constexpr std::uint64_t kMaxTableSize = std::uint64_t{1} << 30;  // It bounds the time.
  if (table.size > kMaxTableSize) return false;
  for (std::uint64_t done = 0; table.size - done >= sizeof(Entry);) {
    const std::size_t size = lesser(table.size - done, room_.size) / sizeof(Entry) * sizeof(Entry);
    if (read_(table.offset + done, room_.data, size) != size) return false;
    const auto* const entries = reinterpret_cast<const Entry*>(room_.data);
    for (std::size_t i = 0; i < size / sizeof(Entry); ++i) visit(entries[i]);
    done += size;
  }
  return true;
}

ElfFile::ElfFile(Read read, Room room) noexcept : read_(read), room_(room) {
  Elf64_Ehdr header{};
  if (read_(0, &header, sizeof header) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_shentsize != sizeof(Elf64_Shdr)) {
    return;
  }
  std::size_t notes = 0;
  std::uint64_t names_index = 0;
  const auto note_section = [&](const Elf64_Shdr& section) {
    const Span bytes{section.sh_offset, section.sh_size};
    if (section.sh_type == SHT_NOTE && notes < kMaxNotes) notes_[notes++] = bytes;
    if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && symbols_.size == 0)) {
      symbols_ = bytes;
      names_index = section.sh_link;
    }
  };
  const auto note_names = [&](const Elf64_Shdr& section) {
    if (section.sh_type == SHT_STRTAB) names_ = {section.sh_offset, section.sh_size};
  };
  constexpr std::size_t kSize = sizeof(Elf64_Shdr);
  const Span sections{header.e_shoff, header.e_shnum * kSize};
  if (!for_each_entry<Elf64_Shdr>(sections, note_section) || names_index >= header.e_shnum) return;
  if (sections.size <= room_.size) {
    note_names(reinterpret_cast<const Elf64_Shdr*>(room_.data)[names_index]);  // It is still there.
  } else {
    for_each_entry<Elf64_Shdr>({sections.offset + names_index * kSize, kSize}, note_names);
  }
}

// An id is a hash, so no other note has the same bytes by chance.
bool ElfFile::has_build_id(std::string_view id) const noexcept {
  return std::any_of(std::begin(notes_), std::end(notes_), [&](const Span& note) {
    if (note.size < sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU + id.size()) return false;
    const std::size_t size = read_(note.offset, room_.data, lesser(note.size, room_.size));
    return std::string_view(room_.data, size).find(id) != std::string_view::npos;
  });
}

std::string_view ElfFile::read_name(std::uint32_t offset, Room to) const noexcept {
  if (offset >= names_.size) return {};
  const std::size_t size =
      read_(names_.offset + offset, to.data, lesser(to.size, names_.size - offset));
  const std::string_view text(to.data, size);
  constexpr std::string_view kEnds("\0@", 2);
  const std::size_t end = text.find_first_of(kEnds);
  // A file that ends within the name has been damaged.
  if (end == std::string_view::npos && size < to.size) return {};
  return {to.data, lesser(end, size)};
}

// libc has several names for a function, such as malloc, __libc_malloc and __GI___libc_malloc.
// The one that programs use has the fewest underscores in front, and is the shortest.
std::size_t ElfFile::oddness_of(const Elf64_Sym& symbol) const noexcept {
  char start[32];
  const std::string_view name = read_name(symbol.st_name, {start, sizeof start});
  const std::size_t underscores = lesser(name.find_first_not_of('_'), sizeof start);
  return underscores * 2 * sizeof start + name.size();
}

std::optional<std::string_view> ElfFile::symbol_at(Address address) const noexcept {
  if (symbols_.size == 0 || names_.size == 0) return std::nullopt;
  std::optional<Elf64_Sym> best;
  int comparisons_left = 16;  // A linker may fold thousands of functions into one.
  const auto consider = [&](const Elf64_Sym& symbol) {
    if (!covers(symbol, address)) return;
    if (!best || symbol.st_value > best->st_value) {
      best = symbol;  // One symbol may lie within another.
    } else if (symbol.st_value == best->st_value && comparisons_left > 0) {
      --comparisons_left;
      if (oddness_of(symbol) < oddness_of(*best)) best = symbol;
    }
  };
  if (!for_each_entry<Elf64_Sym>(symbols_, consider)) return std::nullopt;
  if (!best) return std::string_view();
  // Most names are short, and the kernel takes a while to copy half the room.
  constexpr std::size_t kShort = 512;
  const std::size_t limit = room_.size / 2;
  const std::string_view name = read_name(best->st_name, {room_.data, lesser(limit, kShort)});
  return name.size() < kShort ? name : read_name(best->st_name, {room_.data, limit});
}

}  // namespace sigwalk::internal
