// What the instructions before a word on the stack say of whether it is a live return address.

#ifndef SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_
#define SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_

#include <cstddef>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/read_rule.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/unwind/rule_finder.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class CallSites {
 public:
  explicit CallSites(RuleFinder& rules) noexcept : rules_(rules) {}

  // Whether `word` is in a module's code, just after a call.
  bool follows_call(Address word) noexcept {
    return is_address(word) && look_at(word) &&
           arch::call_before(code_, word, module_code_).kind != Kind::none;
  }

  [[gnu::noinline]] static bool follows_call_anywhere(Address word) noexcept {
    arch::Code code{};
    return is_address(word) &&
           copy_exactly(word - arch::Code::kBefore, code.bytes, arch::Code::kBefore) &&
           arch::call_before(code, word, {kPageSize, arch::kAddressLimit}).kind != Kind::none;
  }

  // How much of the stack is freed by the first code after `pc` that frees a frame and returns.
  [[gnu::noinline]] std::optional<std::size_t> popped_by_next_epilogue(Address pc) noexcept {
    for (Address at = pc; at < pc + kLongestScan; at += kWordSize) {
      if (!look_at(at)) break;
      for (std::ptrdiff_t offset = 0; offset < static_cast<std::ptrdiff_t>(kWordSize); ++offset) {
        if (!arch::frees_frame(code_, offset)) continue;
        look_at(at + static_cast<Address>(offset) + arch::Code::kBefore);
        if (const std::size_t size = arch::popped_by_epilogue(code_)) return size;
        look_at(at);
      }
    }
    return std::nullopt;
  }

  bool starts_function(Address word) noexcept { return word != 0 && function_at(word).low == word; }

  // Whether the call before `word` can have led to code without rules, leaving no other frame
  // between. A word that an earlier, deeper call has left on the stack follows a call too, but
  // seldom such a one.
  [[gnu::noinline]] bool may_call_code_without_rules(Address word) noexcept {
    if (!look_at(word)) return false;
    const arch::Branch call = arch::call_before(code_, word, module_code_);
    return call.kind != Kind::none && may_lead_there<kTailCalls>(call);
  }

 private:
  using Kind = arch::Branch::Kind;

  static constexpr int kTailCalls = 2;
  static constexpr int kStubs = 3;
  static constexpr std::size_t kLongestScan = 8 << 10;

  static bool is_address(Address word) noexcept {
    return word >= RuleCache::kLowestKey && word < arch::kAddressLimit;
  }

  // False if no module has code there.
  [[gnu::noinline]] bool look_at(Address pc) noexcept {
    Unset<Module> module;
    if (!rules_.modules().find(pc, ModuleFinder::Effort::little, module.value)) return false;
    module_code_ = module.value.code;
    copy_around(pc, module.value);
    return true;
  }

  [[gnu::noinline]] void copy_around(Address pc, const Module& module) noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module);
    for (std::size_t i = 0; i < sizeof code_.bytes; i += kWordSize) {
      const Address from = pc - arch::Code::kBefore + i;
      Address word = 0;
      // A registered function's code is not among its module's bytes.
      if (module.record != 0 ? !copy_exactly(from, &word, kWordSize) : !bytes.read(from, word))
        word = 0;
      __builtin_memcpy(code_.bytes + i, &word, kWordSize);
    }
  }

  // Empty if there is no FDE at `pc`.
  [[gnu::noinline]] Range function_at(Address pc) noexcept {
    Unset<Module> module;
    return rules_.modules().find(pc, ModuleFinder::Effort::little, module.value)
               ? function_in(module.value, pc)
               : Range{};
  }

  [[gnu::noinline]] static Range function_in(const Module& module, Address pc) noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module);
    Function function;
    return find_function(bytes, pc, function) ? function.code : Range{};
  }

  // Where a branch ends up, past any stubs; 0 if that is not known.
  [[gnu::noinline]] Address destination(arch::Branch branch) noexcept {
    for (int i = 0; i <= kStubs && branch.kind != Kind::computed; ++i) {
      Address target = branch.address;
      if (branch.kind == Kind::by_slot && !copy_exactly(branch.address, &target, kWordSize)) break;
      if (!look_at(target)) break;
      branch = arch::jump_at(code_, arch::stub_preamble(code_), target, module_code_);
      if (branch.kind == Kind::none) return target;
    }
    return 0;
  }

  template <int TailCalls>
  [[gnu::always_inline]] bool may_lead_there(arch::Branch branch) noexcept {
    const Address target = destination(branch);
    const Range function = target != 0 ? function_at(target) : Range{};
    if (function.empty()) return true;
    if constexpr (TailCalls != 0) {
      // It has rules, but may have left by a jump. Bytes are not decoded from the start, so some
      // only look like one. Those that lie where the frame has been taken down count.
      for (Address at = function.low; at < lesser(function.high, function.low + kLongestScan);
           ++at) {
        const std::size_t offset = (at - function.low) % kWordSize;
        if (offset == 0 && !look_at(at)) break;
        const arch::Branch jump =
            arch::jump_at(code_, static_cast<std::ptrdiff_t>(offset), at - offset, module_code_);
        if (jump.kind == Kind::none ||
            (jump.kind == Kind::direct && function.contains(jump.address))) {
          continue;
        }
        if (has_no_frame_at(at) && may_lead_there<TailCalls - 1>(jump)) return true;
        look_at(at - offset);
      }
    }
    return false;
  }

  [[gnu::always_inline]] bool has_no_frame_at(Address pc) noexcept {
    const ShortRule rule = rules_.find({pc}, false);
    return !rule.from_fp() && rule.size() == kWordSize;
  }

  RuleFinder& rules_;
  Range module_code_;
  arch::Code code_{};
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_
