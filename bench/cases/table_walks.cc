// Walks by unwind tables, against libunwind's.

#include <cstddef>
#include <string>

#include "bench/harness/loaded_peers.h"
#include "bench/harness/random_walks.h"
#include "bench/harness/tables.h"
#include "bench/harness/unwinders.h"
#include "bench/harness/walks.h"

namespace sigwalk::bench {
namespace {

std::size_t unwind_by_tables(void** pcs, std::size_t capacity) {
  return sigwalk::unwind(tables, pcs, capacity).depth;
}

void prepare() {
  prepare_libunwind();
  refresh_tables();
}

void add_random_walks(const std::string& name, FramePointers frame_pointers,
                      bool has_second_thread) {
  add_case(name, [=] {
    prepare();
    return measure_random_walks(
        {unwind_by_tables, unwind_with<libunwind>, frame_pointers, has_second_thread});
  });
}

void add_table_walks(const std::string& prefix, FramePointers frame_pointers) {
  add_walks(prefix,
            {unwind_by_tables, unwind_with<libunwind>, Condition::warm, 64, on_new_thread,
             frame_pointers},
            prepare);
  add_random_walks(prefix + "/random/one_thread", frame_pointers, /*has_second_thread=*/false);
  add_random_walks(prefix + "/random/two_threads", frame_pointers, /*has_second_thread=*/true);
}

const Cases cases([] {
  add_table_walks("tables/frame_pointers", FramePointers::kept);
  add_table_walks("tables/no_frame_pointers", FramePointers::omitted);
});

}  // namespace
}  // namespace sigwalk::bench
