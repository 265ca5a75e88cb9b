// What the instructions before a word on the stack say of whether it is a live return address.

#ifndef SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_
#define SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_

#include <cstddef>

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

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class CallSites {
 public:
  // NOLINTNEXTLINE(*.UninitializedObject): enter() sets the module.
  explicit CallSites(RuleFinder& rules) noexcept : rules_(rules) {}

  // Whether `word` is in a module's code, just after a call.
  bool follows_call(Address word) noexcept { return call_before(word).kind != Kind::none; }

  [[gnu::noinline]] static bool follows_call_anywhere(Address word) noexcept {
    arch::Code code{};
    return is_address(word) &&
           copy_exactly(word - arch::Code::kBefore, code.bytes, arch::Code::kBefore) &&
           arch::call_before(code, word, {kPageSize, arch::kAddressLimit}).kind != Kind::none;
  }

  // For a return address that follows_call() has accepted.
  [[gnu::noinline]] ShortRule rule_of(const Registers& frame) noexcept {
    return rules_.find(frame, false, module_.value);
  }

  // Where the function starts that has `pc`; 0 if there is no FDE.
  Address function_start(Address pc) noexcept { return function_at(pc).low; }

  // Whether the call before `word` can have led to the function that starts at `callee`, or if that
  // is 0 to code without rules, leaving no other frame between. A word that an earlier, deeper
  // call has left on the stack follows a call too, but seldom such a one.
  [[gnu::noinline]] bool may_call(Address word, Address callee) noexcept {
    const Address target = destination(call_before(word));
    if (target == 0 || target == callee) return true;
    const Range function = function_at(target);
    if (function.empty()) return callee == 0;
    // It may have left by a jump. Bytes are not decoded from the start, so some only look like one.
    // Those count that lie where the function has no frame.
    const auto is_jump_out = [&](const arch::Code& code, std::ptrdiff_t offset,
                                 Address pc) noexcept {
      const arch::Branch jump = arch::jump_at(code, offset, pc, module_.value.code);
      return jump.kind != Kind::none &&
             (jump.kind != Kind::direct || !function.contains(jump.address));
    };
    for (Address at = function.low; (at = find_code({at, function.high}, is_jump_out)) != 0; ++at) {
      const ShortRule rule = read_short_rule(module_.value, at);
      if (!rule.from_fp() && rule.size() == kWordSize) return true;
    }
    // What there was no time to look at may have one.
    return bytes_left_ == 0;
  }

  // How much of the stack is freed by the first code after `pc` that frees a frame and returns; 0
  // if there is none nearby.
  [[gnu::noinline]] std::size_t popped_by_next_epilogue(Address pc) noexcept {
    constexpr std::size_t kReach = 4 << 10;
    const auto frees_frame = [](const arch::Code& code, std::ptrdiff_t offset, Address) noexcept {
      return arch::frees_frame(code, offset);
    };
    if (!enter(pc)) return 0;
    for (Address at = pc; (at = find_code({at, pc + kReach}, frees_frame)) != 0; ++at) {
      if (const std::size_t size = arch::popped_by_epilogue(code_around(at + arch::Code::kBefore)))
        return size;
    }
    return 0;
  }

 private:
  using Kind = arch::Branch::Kind;

  static constexpr int kStubs = 3;
  // What to count for reading a rule at each place that a scan stops at.
  static constexpr std::size_t kCostOfFind = 256;

  static bool is_address(Address word) noexcept {
    return word >= RuleCache::kLowestKey && word < arch::kAddressLimit;
  }

  // False if no module has code there.
  bool enter(Address pc) noexcept {
    return is_address(pc) && rules_.modules().find(pc, ModuleFinder::Effort::little, module_.value);
  }

  // Puts the word at `from` at the end of `code`, and drops the first.
  [[gnu::always_inline]] void shift_in(arch::Code& code, ModuleBytes& bytes,
                                       Address from) const noexcept {
    Address words[sizeof code.bytes / kWordSize] = {};
    __builtin_memcpy(words, code.bytes + kWordSize, sizeof code.bytes - kWordSize);
    Address& last = words[sizeof code.bytes / kWordSize - 1];
    // A registered function's code is not among its module's bytes.
    if (module_.value.record != 0 ? !copy_exactly(from, &last, kWordSize) : !bytes.read(from, last))
      last = 0;
    __builtin_memcpy(code.bytes, words, sizeof code.bytes);
  }

  // These two are of the module that was entered last.

  [[nodiscard, gnu::noinline]] arch::Code code_around(Address pc) const noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module_.value);
    arch::Code code{};
    for (std::size_t i = 0; i < sizeof code.bytes; i += kWordSize)
      shift_in(code, bytes, pc - arch::Code::kBefore + i);
    return code;
  }

  // The first place at which matches(code, offset, pc) holds; 0 if there is none, or no time is
  // left.
  template <class Matches>
  [[gnu::noinline]] Address find_code(Range range, const Matches& matches) noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module_.value);
    arch::Code code{};
    shift_in(code, bytes, range.low);
    for (Address pc = range.low; pc < range.high && bytes_left_ != 0; pc += kWordSize) {
      shift_in(code, bytes, pc + kWordSize);
      bytes_left_ -= kWordSize;
      for (std::size_t offset = 0; offset < lesser(kWordSize, range.high - pc); ++offset) {
        if (!matches(code, static_cast<std::ptrdiff_t>(offset), pc)) continue;
        bytes_left_ -= lesser(bytes_left_, kCostOfFind);
        return pc + offset;
      }
    }
    return 0;
  }

  [[gnu::noinline]] arch::Branch call_before(Address word) noexcept {
    return enter(word) ? arch::call_before(code_around(word), word, module_.value.code)
                       : arch::Branch{};
  }

  // Empty if there is no FDE at `pc`.
  Range function_at(Address pc) noexcept { return enter(pc) ? function_in_module(pc) : Range{}; }

  [[nodiscard, gnu::noinline]] Range function_in_module(Address pc) const noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module_.value);
    Function function;
    return find_function(bytes, pc, function) ? function.code : Range{};
  }

  // Where a branch ends up, past any stubs; 0 if that is not known.
  [[gnu::noinline]] Address destination(arch::Branch branch) noexcept {
    for (int i = 0; i <= kStubs && branch.kind != Kind::computed; ++i) {
      Address target = branch.address;
      if (branch.kind == Kind::by_slot && !copy_exactly(branch.address, &target, kWordSize)) break;
      if (!enter(target)) break;
      const arch::Code code = code_around(target);
      branch = arch::jump_at(code, arch::stub_preamble(code), target, module_.value.code);
      if (branch.kind == Kind::none) return target;
    }
    return 0;
  }

  RuleFinder& rules_;
  std::size_t bytes_left_ = 16 << 10;  // Of code to scan, for a whole guess.
  Unset<Module> module_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_CALL_SITES_H_
