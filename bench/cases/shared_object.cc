// sigwalk in a shared object, where it finds a thread's state in a table.

#include <string>

#include "bench/harness/origin.h"
#include "bench/harness/walks.h"
#include "bench/shared_object/unwinders.h"

namespace sigwalk::bench {
namespace {

Measurement measure_in_shared_object(std::size_t depth) {
  const Walks walks{sigwalk_in_shared_object(), unchecked_in_shared_object(), Condition::warm,
                    depth};
  require_origin(walks.subject, "sigwalk_bench_shared");
  require_origin(walks.reference, "sigwalk_bench_shared");
  return measure_walks(walks);
}

const Cases cases([] {
  for (const std::size_t depth : {64U, 640U}) {
    add_case("shared_object/sigwalk/warm/" + std::to_string(depth),
             [depth] { return measure_in_shared_object(depth); });
  }
});

}  // namespace
}  // namespace sigwalk::bench
