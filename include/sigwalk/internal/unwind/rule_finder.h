// Finds the rules of one walk: in the cache, in tables if it has any, in the module, or failing
// all that from the instructions.

#ifndef SIGWALK_INTERNAL_UNWIND_RULE_FINDER_H_
#define SIGWALK_INTERNAL_UNWIND_RULE_FINDER_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/modules/module_finder.h"
#include "sigwalk/internal/rules/read_rule.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// A return address may be the first byte of the next function.
[[gnu::always_inline]] inline Address key_of(const Registers& frame) noexcept {
  return frame.pc + (frame.pc_is_return_address ? 0 : 1);
}

// What the instructions say of code that has no rule. Only linkers make stubs: generated code
// may use the same instructions for other ends.
[[gnu::noinline]] inline ShortRule rule_from_code(const Registers& frame,
                                                  bool is_in_module) noexcept {
  using arch::Code;
  const bool was_interrupted = !frame.pc_is_return_address;
  const ShortRule none{is_in_module ? ShortRule::kNone : ShortRule::kOutside};
  Code code{};
  // A pc may lie near the end of what is mapped.
  if (!copy_exactly(frame.pc, code.bytes + Code::kBefore, Code::kFromPc) &&
      !copy_exactly(frame.pc, code.bytes + Code::kBefore,
                    lesser(Code::kFromPc, kPageSize - frame.pc % kPageSize))) {
    return {ShortRule::kNoCode};
  }
  if (was_interrupted) copy_exactly(frame.pc - Code::kBefore, code.bytes, Code::kBefore);
  const arch::CodeKind kind = arch::classify(code);
  if (kind == arch::CodeKind::signal_return) return {ShortRule::kSignal};
  if (kind == arch::CodeKind::unknown || !was_interrupted || !is_in_module) return none;
  if (kind == arch::CodeKind::stub) return ShortRule::after_call(0);
  return ShortRule::after_call(kind == arch::CodeKind::stub_after_one_word ? kWordSize
                                                                           : 2 * kWordSize);
}

// kNoCode if the module could not be read.
[[gnu::noinline]] inline ShortRule read_short_rule(const Module& module, Address pc) noexcept {
  SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module);
  SIGWALK_INTERNAL_UNFILLED Rule rule;
  const ShortRule result =
      read_rule(bytes, pc, rule) ? shorten(rule, bytes) : ShortRule{ShortRule::kNone};
  return bytes.has_failed() ? ShortRule{ShortRule::kNoCode} : result;
}

class RuleFinder {
 public:
  using Effort = ModuleFinder::Effort;

  explicit RuleFinder(TableSet& tables) noexcept : tables_(tables) {}

  [[nodiscard]] ModuleFinder& modules() noexcept { return modules_; }

  // Under which a frame's rule is cached, if it is in a permanent module or in the last other
  // one that this walk has confirmed.
  [[nodiscard, gnu::always_inline]] Address cache_key(const Registers& frame) const noexcept {
    const Address key = key_of(frame);
    return key - 1 - aliased_low_ < aliased_size_ ? key + alias_ : key;
  }

  // Whether the frame is in a known module that can be unloaded, and has another cache_key() now.
  [[gnu::noinline]] bool enter_module_of(const Registers& frame) noexcept {
    const Address key = cache_key(frame);
    Unset<Module> module;
    return !tables_.cache.find(key) && enter(key_of(frame) - 1, Effort::none, module.value) &&
           cache_key(frame) != key;
  }

  // Memory outside all modules is read only if `may_probe_foreign`.
  [[gnu::noinline]] ShortRule find(const Registers& frame, bool may_probe_foreign) noexcept {
    Unset<Module> module;
    return find(frame, may_probe_foreign, module.value);
  }

  // For a caller that has room for a module already.
  [[gnu::always_inline]] ShortRule find(const Registers& frame, bool may_probe_foreign,
                                        Module& room) noexcept {
    if (frame.pc < kPageSize) return {ShortRule::kNoCode};
    const auto cached = tables_.cache.find(cache_key(frame));
    // Code may have been loaded or registered since these two were cached.
    if (cached && *cached != ShortRule::kNone && *cached != ShortRule::kOutside) return {*cached};
    if (!cached) {
      if (const ShortRule listed = find_in_tables(key_of(frame)); listed.bits != ShortRule::kNone) {
        return listed;
      }
    }
    if (enter(key_of(frame) - 1, cached ? Effort::little : Effort::all, room))
      return find_in(room, frame);
    if (cached || !may_probe_foreign) return {ShortRule::kOutside};
    const ShortRule rule = rule_from_code(frame, false);
    if (rule.bits == ShortRule::kOutside) tables_.cache.insert(key_of(frame), rule.bits);
    return rule;
  }

 private:
  bool enter(Address pc, Effort effort, Module& module) noexcept {
    if (!modules_.find(pc, effort, module)) return false;
    if (module.life == Module::Life::identified) {
      aliased_low_ = module.code.low;
      aliased_size_ = module.code.high - module.code.low;
      alias_ = module.alias;
    }
    return true;
  }

  [[nodiscard, gnu::noinline]] ShortRule find_in_tables(Address key) const noexcept {
    const Pin pin(tables_);
    const ModuleTable* const module = pin.module_at(key - 1);
    const ShortRule rule =
        module != nullptr ? module->table.find(key - 1) : ShortRule{ShortRule::kNone};
    if (rule.bits != ShortRule::kNone) pin.remember(key, rule);
    return rule;
  }

  [[nodiscard, gnu::always_inline]] ShortRule find_in(const Module& module,
                                                      const Registers& frame) const noexcept {
    // FRESH: nothing would tell the rules of an anonymous module from those of the next.
    const bool may_cache = module.life != Module::Life::anonymous;
    const Address key = key_of(frame) + module.alias;
    if (const auto cached = tables_.cache.find(key);
        may_cache && cached && *cached != ShortRule::kOutside) {
      return {*cached};
    }
    ShortRule rule = read_short_rule(module, key_of(frame) - 1);
    if (rule.bits == ShortRule::kNoCode) return {ShortRule::kNone};
    if (rule.bits == ShortRule::kNone) {
      rule = rule_from_code(frame, true);
      // What holds for an interrupted pc need not hold for a return address with the same key.
      if (rule.bits != ShortRule::kNone && !frame.pc_is_return_address) return rule;
    }
    if (may_cache && rule.bits != ShortRule::kNoCode) tables_.cache.insert(key, rule.bits);
    return rule;
  }

  TableSet& tables_;
  Address aliased_low_ = 0;
  std::size_t aliased_size_ = 0;
  Address alias_ = 0;
  ModuleFinder modules_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_RULE_FINDER_H_
