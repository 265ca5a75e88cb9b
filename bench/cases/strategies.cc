// Ways to make a frame-pointer walk safe, each against the unchecked loop.

#include <string>

#include "bench/harness/own_memory.h"
#include "bench/harness/rival_unwinders.h"
#include "bench/harness/unwinders.h"
#include "bench/harness/walks.h"

namespace sigwalk::bench {
namespace {

void add_strategy(const std::string& name, Unwinder unwinder, void (*prepare)() = nullptr) {
  for (const Condition condition : {Condition::warm, Condition::cold, Condition::first}) {
    for (const std::size_t depth : {8U, 64U, 512U}) {
      add_walks("strategy/" + name, {unwinder, kUnwindUnchecked, condition, depth}, prepare);
    }
  }
}

const Cases strategy_cases([] {
  add_strategy("unchecked", kUnwindUnchecked);  // Against itself, it shows the method's error.
  add_strategy("per_read", kUnwindPerRead, require_process_vm_readv);
  add_strategy("per_page", kUnwindPerPage, require_process_vm_readv);
  add_strategy("batched", kUnwindBatched, require_process_vm_readv);
  add_strategy("kernel_copy", kUnwindFromCopy, require_process_vm_readv);
  add_strategy("sigwalk", unwind_by_default);
});

}  // namespace
}  // namespace sigwalk::bench
