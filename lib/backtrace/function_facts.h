// What a callback of _Unwind_Backtrace may ask about a frame's function. Few do, but libgcc's
// accessors only read fields, so all must be filled in ahead. To search for each frame's FDE would
// take most of the time that libgcc does, so the answers are cached.

#ifndef SIGWALK_LIB_BACKTRACE_FUNCTION_FACTS_H_
#define SIGWALK_LIB_BACKTRACE_FUNCTION_FACTS_H_

#include <cstddef>

#include "sigwalk/internal/checked_slot.h"
#include "sigwalk/internal/modules/module_finder.h"
#include "sigwalk/internal/rules/read_rule.h"
#include "sigwalk/internal/zero_filled.h"

namespace sigwalk::internal {

// Both are 0 if the function has no FDE.
struct FunctionFacts {
  Address start;
  Address language_data;
};

// For one walk.
class FactFinder {
 public:
  FunctionFacts find(Address instruction) noexcept {
    FunctionFacts facts{};
    // Only the facts of permanent modules are cached under real addresses.
    if (slot_for(instruction).load(instruction, facts)) return facts;
    return find_by_module(instruction);
  }

 private:
  struct Cache {
    CheckedSlot<FunctionFacts> slots[1 << 14];
  };

  static CheckedSlot<FunctionFacts>& slot_for(Address key) noexcept {
    return cache->slots[scramble(key) % (sizeof(Cache) / sizeof(CheckedSlot<FunctionFacts>))];
  }

  [[gnu::noinline]] FunctionFacts find_by_module(Address instruction) noexcept {
    if (!module_.code.contains(instruction) &&
        !modules_.find(instruction, ModuleFinder::Effort::all, module_)) {
      module_.code = {};
      return {};
    }
    const bool may_cache = module_.life != Module::Life::anonymous;
    const Address key = instruction + module_.alias;
    FunctionFacts facts{};
    if (may_cache && slot_for(key).load(key, facts)) return facts;
    ModuleBytes bytes(module_);
    Function function;
    facts = {};
    if (find_function(bytes, instruction, function))
      facts = {function.code.low, language_data_of(function, bytes)};
    if (may_cache && !bytes.has_failed()) slot_for(key).store(key, facts);
    return facts;
  }

  // The pointer is all of an FDE's augmentation data, so it ends where the instructions begin.
  static Address language_data_of(const Function& function, ModuleBytes& bytes) noexcept {
    const std::uint8_t encoding = function.common.language_data_encoding;
    if (encoding == ByteReader::kOmitted) return 0;
    const Address end = function.instructions.low;
    ByteReader reader(bytes, Range{end - ByteReader::size_of(encoding), end});
    const bool is_null = ByteReader(reader).pointer(encoding & ByteReader::kFormat) == 0;
    return is_null ? 0 : reader.pointer(encoding);
  }

  static inline ZeroFilled<Cache> cache;

  ModuleFinder modules_;
  Module module_{};
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_BACKTRACE_FUNCTION_FACTS_H_
