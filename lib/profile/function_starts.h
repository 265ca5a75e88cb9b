// Where a module's functions start, from its unwind information, which stripping leaves.

#ifndef SIGWALK_LIB_PROFILE_FUNCTION_STARTS_H_
#define SIGWALK_LIB_PROFILE_FUNCTION_STARTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include <elfutils/libdwfl.h>

#include "lib/profile/elf_file.h"

namespace sigwalk::internal::profile {

class FunctionStarts {
 public:
  FunctionStarts(Dwfl_Module* module, const ElfFile& file);

  [[nodiscard]] bool has_unwind_rule(std::uint64_t address) const;

  // The last that is not after the address. Code with no unwind rule is not listed.
  [[nodiscard]] std::optional<std::uint64_t> last_until(std::uint64_t address) const;

 private:
  // Of .eh_frame_hdr's table, relative to `origin_`.
  struct Row {
    std::int32_t function;
    std::int32_t description;
  };

  Dwfl_Module* module_;
  std::uint64_t origin_ = 0;
  const Row* rows_ = nullptr;
  std::size_t row_count_ = 0;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_FUNCTION_STARTS_H_
