#include "lib/profile/function_starts.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "lib/profile/section_reader.h"

namespace sigwalk::internal::profile {

FunctionStarts::FunctionStarts(Dwfl_Module* module, const ElfFile& file) : module_(module) {
  constexpr unsigned char kUsualEncoding[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                              DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr std::size_t kHeaderSize = 12;
  for (const GElf_Phdr& segment : file.segments(PT_GNU_EH_FRAME)) {
    const std::string_view bytes = part_of(file.bytes(), segment.p_offset, segment.p_filesz);
    if (segment.p_offset % alignof(Row) != 0 || bytes.size() < kHeaderSize ||
        std::memcmp(bytes.data(), kUsualEncoding, sizeof kUsualEncoding) != 0) {
      continue;
    }
    origin_ = segment.p_vaddr;
    rows_ = reinterpret_cast<const Row*>(bytes.data() + kHeaderSize);
    row_count_ = (bytes.size() - kHeaderSize) / sizeof(Row);
  }
}

bool FunctionStarts::has_unwind_rule(std::uint64_t address) const {
  Dwarf_Addr bias = 0;
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(dwfl_module_eh_cfi(module_, &bias), address, &frame) != 0) return false;
  std::free(frame);
  return true;
}

std::optional<std::uint64_t> FunctionStarts::last_until(std::uint64_t address) const {
  const auto start = [&](const Row& row) {
    return origin_ + static_cast<std::uint64_t>(row.function);
  };
  const Row* const after = std::partition_point(
      rows_, rows_ + row_count_, [&](const Row& row) { return start(row) <= address; });
  if (after == rows_) return std::nullopt;
  return start(after[-1]);
}

}  // namespace sigwalk::internal::profile
