// Finds a symbol in an ELF file, whose bytes are not trusted. It reads through a buffer that it is
// lent, and keeps no index: one pass over a table takes less time than building any.

#ifndef SIGWALK_LIB_SYMBOLS_ELF_FILE_H_
#define SIGWALK_LIB_SYMBOLS_ELF_FILE_H_

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// Scratch memory of at least 256 bytes, aligned for words.
struct Room {
  char* data;
  std::size_t size;
};

class ElfFile {
 public:
  // Returns how many bytes it has read.
  using Read = Callback<std::size_t(std::uint64_t offset, void* to, std::size_t size)>;

  ElfFile(Read read, Room room) noexcept;

  [[nodiscard]] bool has_build_id(std::string_view id) const noexcept;

  // The symbol that has `address`, without its version: from .symtab, or failing that .dynsym. It
  // lies in the first half of the room, and is cut if it fills that. It is empty if no symbol has
  // the address, and there is no result if the file has no table that can be read.
  [[nodiscard]] std::optional<std::string_view> symbol_at(Address address) const noexcept;

 private:
  struct Span {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  template <class Entry, class Visit>
  bool for_each_entry(Span table, Visit visit) const noexcept;
  [[nodiscard]] std::string_view read_name(std::uint32_t offset, Room to) const noexcept;
  [[nodiscard]] std::size_t oddness_of(const Elf64_Sym& symbol) const noexcept;

  static constexpr std::size_t kMaxNotes = 6;

  Read read_;
  Room room_;
  Span symbols_;
  Span names_;
  Span notes_[kMaxNotes];
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SYMBOLS_ELF_FILE_H_
