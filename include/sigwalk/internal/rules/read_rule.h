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

// The records among which is the FDE of `pc`, if it has one. Of a list, that is a single one.
[[gnu::noinline]] inline Range records_near(ModuleBytes& bytes, Address pc) noexcept {
  const Module& module = bytes.module();
  if (module.record != 0) return {module.record, module.record + 1};
  if (module.header == 0)
    return module.is_program ? program_index->records_near(module, pc) : Range{};
  const FrameHeader header(bytes);
  if (header.count() == 0 && header.section() != 0) return {header.section(), module.extent.high};
  const Address record = header.record_before(pc);
  return {record, record != 0 ? record + 1 : 0};
}

// An FDE says itself what code it is for, so a stale or damaged list cannot give a wrong one.
[[gnu::always_inline]] inline bool find_function(ModuleBytes& bytes, Address pc,
                                                 Function& function) noexcept {
  using Age = ModuleBytes::Age;
  for (Age age = Age::perhaps_stale;; age = Age::fresh) {
    bytes.accept(age);
    const Range records = records_near(bytes, pc);
    bytes.accept(Age::fresh);
    for (ByteReader reader(bytes, records.low); records.contains(reader.rest().low);) {
      const Record record = read_record(reader);
      if (record.body.empty()) break;
      if (read_function(bytes, record, function) && function.code.contains(pc)) return true;
    }
    if (age == Age::fresh || bytes.module().life != Module::Life::anonymous) return false;
  }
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
