// Checks a JIT's .eh_frame, and registers its functions.

#ifndef SIGWALK_INTERNAL_RULES_REGISTER_SECTION_H_
#define SIGWALK_INTERNAL_RULES_REGISTER_SECTION_H_

#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/modules/registered_code.h"
#include "sigwalk/internal/rules/cfi_program.h"
#include "sigwalk/internal/rules/records.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Calls visit(address, function) for each function, until that returns false. False then, and if
// the section is malformed.
template <class Visit>
bool for_each_sound_function(ModuleBytes& bytes, Visit visit) noexcept {
  bool is_sound = true;
  Function function;
  Rule rule;
  const auto check = [&](Address address, const Record& record) noexcept {
    bool has_cfa = true;
    const auto check_rule = [&](Address, const Rule& each) noexcept {
      has_cfa = has_cfa &&
                (each.cfa != Rule::Cfa::unknown || each.pc().kind() == Location::Kind::undefined);
    };
    is_sound = read_function(bytes, record, function) &&
               CfiProgram(bytes, function, rule).run_all(check_rule) && has_cfa;
    // Linkers leave the records of discarded functions with no start, or no size.
    if (!is_sound || function.code.low == 0 || function.code.empty()) return is_sound;
    is_sound = function.code.low >= kPageSize && function.code.high <= arch::kAddressLimit &&
               visit(address, function);
    return is_sound;
  };
  return for_each_record(bytes, bytes.module().extent, check).ok() && is_sound;
}

// Returns 0 or an errno value. After a failure nothing is registered.
inline int register_section(Address low, std::size_t size, void*& functions) noexcept {
  if (!Range{kPageSize, arch::kAddressLimit}.contains(low, size) || size == 0) return EINVAL;
  for (Address at = low; at < low + size; at = page_floor(at) + kPageSize) {
    if (!can_load(at)) return EFAULT;
  }
  // The caller keeps it readable, so for now it is as good as permanent.
  Module module{};
  module.extent = module.segment = {low, low + size};
  ModuleBytes bytes(module);
  std::size_t count = 0;
  if (!for_each_sound_function(bytes,
                               [&](Address, const Function&) noexcept { return ++count != 0; }) ||
      count == 0) {
    return EINVAL;
  }
  const RegisteredSection section(module.extent);
  const auto add = [&](Address record, const Function& function) noexcept {
    return section.add(function.code, record, functions);
  };
  if (for_each_sound_function(bytes, add)) return 0;
  RegisteredSection::remove_all(functions);
  return ENOMEM;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_REGISTER_SECTION_H_
