// Finds one instruction's rule in its module, when a walk needs it.

#ifndef SIGWALK_INTERNAL_RULES_READ_RULE_H_
#define SIGWALK_INTERNAL_RULES_READ_RULE_H_

#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/cfi_program.h"
#include "sigwalk/internal/rules/frame_header.h"
#include "sigwalk/internal/rules/records.h"
#include "sigwalk/internal/rules/rule.h"
#include "sigwalk/internal/rules/section_index.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Where the FDE of `pc` is, if it has one.
[[gnu::noinline]] inline Address find_record(ModuleBytes& bytes, Address pc) noexcept {
  const Module& module = bytes.module();
  if (module.record != 0) return module.record;
  Range records;
  if (module.header != 0) {
    const FrameHeader header(bytes);
    if (header.count() != 0 || header.section() == 0) return header.record_before(pc);
    records = {header.section(), module.extent.high};
  } else if (module.is_program) {
    records = program_index->records_near(bytes, pc);
  }
  Address found = 0;
  Function function;
  for_each_record(bytes, records, [&](Address address, const Record& record) noexcept {
    if (read_function(bytes, record, function) && function.code.contains(pc)) found = address;
    return found == 0;
  });
  return found;
}

// An FDE says itself what code it is for, so a stale or damaged list cannot give a wrong one.
[[gnu::noinline]] inline bool find_function(ModuleBytes& bytes, Address pc,
                                            Function& function) noexcept {
  const auto search = [&](ModuleBytes::Age age) noexcept {
    bytes.accept(age);
    const Address record = find_record(bytes, pc);
    bytes.accept(ModuleBytes::Age::fresh);
    return record != 0 && read_function_at(bytes, record, function) && function.code.contains(pc);
  };
  return search(ModuleBytes::Age::perhaps_stale) ||
         (bytes.module().life == Module::Life::anonymous && search(ModuleBytes::Age::fresh));
}

[[gnu::noinline]] inline bool run_to(ModuleBytes& bytes, const Function& function, Address pc,
                                     Rule& rule) noexcept {
  return CfiProgram(bytes, function, rule).run_to(pc);
}

// False if there is none.
[[gnu::noinline]] inline bool read_rule(ModuleBytes& bytes, Address pc, Rule& rule) noexcept {
  Function function;
  return find_function(bytes, pc, function) && run_to(bytes, function, pc, rule);
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_READ_RULE_H_
