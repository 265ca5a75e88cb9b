// GCC links a static program without .eh_frame_hdr, and section headers are not loaded. So the
// program's .eh_frame has to be recognised in memory, and given an index.

#ifndef SIGWALK_INTERNAL_RULES_SECTION_INDEX_H_
#define SIGWALK_INTERNAL_RULES_SECTION_INDEX_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/locate.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/records.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// The last streak of records in the module's segment that describes its code; empty if there is
// none. Linkers put the section after the read-only data, which may hold anything.
[[gnu::noinline]] inline Range find_section(ModuleBytes& bytes) noexcept {
  // The link of a CIE, which is 0; then version 1, and the augmentation "z...".
  constexpr std::uint64_t kStartOfCie = 0x7a01'00000000;
  constexpr std::uint64_t kItsBits = 0xffff'ffffffff;
  const Module& module = bytes.module();
  Range found;
  Function function;
  std::uint64_t word = 0;
  for (Address at = (module.segment.low + 3) & ~Address{3};
       module.segment.contains(at, 12) && bytes.read(at + 4, word); at += 4) {
    if ((word & kItsBits) != kStartOfCie) continue;
    Address end = 0;
    for_each_record(bytes, {at, module.segment.high}, [&](Address, const Record& record) noexcept {
      if (!read_function(bytes, record, function)) return false;
      if (module.code.contains(function.code.low)) end = record.body.high;
      return true;
    });
    if (end == 0) continue;
    found = {at, end};
    at = (end & ~Address{3}) - 4;
  }
  return found;
}

// For each of so many equal parts of the program's code, the first and last of its FDEs. Linkers
// keep the FDEs nearly in the order of the code, so few others lie between those two.
//
// Whoever finds it unfinished builds all of it. Each entry only ever moves toward its final value,
// so builders on several threads, a handler that interrupts one, and one that never comes back
// do no harm.
class SectionIndex {
 public:
  // It takes much stack, so a walk calls it before it needs a rule.
  void prepare() noexcept {
    if (!is_built_.load(std::memory_order_acquire)) build_if_needed();
  }

  // The records among which is the FDE of `pc`, if it has one.
  [[nodiscard]] Range records_near(const Module& module, Address pc) const noexcept {
    const Part& part = parts_[part_of(module, pc)];
    return {module.segment.high - part.first_from_end.load(kRelaxed),
            module.segment.low + part.last_end.load(kRelaxed)};
  }

 private:
  static constexpr std::size_t kParts = 1 << 14;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  // Both are distances within the segment, so that both rise from 0.
  struct Part {
    std::atomic<std::uint32_t> first_from_end;
    std::atomic<std::uint32_t> last_end;
  };

  static std::size_t part_of(const Module& module, Address pc) noexcept {
    constexpr std::size_t kLeastSize = 512;
    return (pc - module.code.low) /
           greater(kLeastSize, (module.code.high - module.code.low) / kParts + 1);
  }

  static void raise(std::atomic<std::uint32_t>& bound, Address distance) noexcept {
    const auto value = static_cast<std::uint32_t>(distance);
    std::uint32_t old = bound.load(kRelaxed);
    while (old < value && !bound.compare_exchange_weak(old, value, kRelaxed)) continue;
  }

  [[gnu::noinline]] void build_if_needed() noexcept {
    Unset<Module> program;
    if (!describe_program(program.value)) return;
    if (program.value.header == 0) build(program.value);
    is_built_.store(true, std::memory_order_release);
  }

  [[gnu::noinline]] void build(const Module& module) noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module);
    const Range section = find_section(bytes);
    Function function;
    for_each_record(bytes, section, [&](Address address, const Record& record) noexcept {
      const Range& code = function.code;
      if (!read_function(bytes, record, function) || code.empty() ||
          !module.code.contains(code.low, code.high - code.low)) {
        return true;
      }
      for (std::size_t i = part_of(module, code.low); i <= part_of(module, code.high - 1); ++i) {
        raise(parts_[i].first_from_end, module.segment.high - address);
        raise(parts_[i].last_end, record.body.high - module.segment.low);
      }
      return true;
    });
  }

  // Releases the parts to other threads, and to a handler on this one.
  std::atomic<bool> is_built_;
  Part parts_[kParts];
};

inline ZeroFilled<SectionIndex> program_index;

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_SECTION_INDEX_H_
