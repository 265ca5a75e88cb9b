// sigwalk in a shared object, where it finds a thread's state in a table.

#include "bench/harness/origin.h"
#include "bench/harness/walks.h"
#include "bench/shared_object/unwinders.h"

namespace sigwalk::bench {
namespace {

void check_origins() {
  require_origin(sigwalk_in_shared_object(), "sigwalk_bench_shared");
  require_origin(unchecked_in_shared_object(), "sigwalk_bench_shared");
}

const Cases cases([] {
  for (const std::size_t depth : {64U, 640U}) {
    add_walks("shared_object/sigwalk",
              {sigwalk_in_shared_object(), unchecked_in_shared_object(), Condition::warm, depth},
              check_origins);
  }
});

}  // namespace
}  // namespace sigwalk::bench
