// Any bytes as an ELF file. A name must be part of the file, whatever the size of the buffer.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "lib/symbols/elf_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using sigwalk::internal::ElfFile;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  const auto read = [&](std::uint64_t offset, void* to, std::size_t wanted) -> std::size_t {
    return offset < size ? file.copy(static_cast<char*>(to), wanted, offset) : 0;
  };
  for (const std::uintptr_t address : {0x0U, 0x4U, 0x11U}) {
    std::vector<std::string> names;
    for (const std::size_t room_size : {256U, 4096U}) {
      std::vector<char> room(room_size);
      const ElfFile elf(read, {room.data(), room.size()});
      if (elf.has_build_id("sigwalk!") && file.find("sigwalk!") == std::string_view::npos)
        std::abort();
      names.emplace_back(elf.symbol_at(address).value_or(""));
    }
    const bool do_agree = names[0].empty() || names[1].empty() || names[1].rfind(names[0], 0) == 0;
    if (!do_agree || file.find(names[1]) == std::string_view::npos) std::abort();
  }
  return 0;
}
