// Walks by unwind rules, against libunwind's; and through a TraceCache, against plain ones.

#include <cstddef>
#include <string>

#include <sigwalk/exact.h>
#include <sigwalk/trace_cache.h>

#include "bench/harness/loaded_peers.h"
#include "bench/harness/random_walks.h"
#include "bench/harness/unwinders.h"
#include "bench/harness/walks.h"

namespace sigwalk::bench {
namespace {

std::size_t unwind_exactly(void** pcs, std::size_t capacity) {
  return sigwalk::unwind(exact, pcs, capacity).depth;
}

std::size_t unwind_by_trail(void** pcs, std::size_t capacity) {
  thread_local TraceCache cache;
  return cache.unwind(exact, pcs, capacity).depth;
}

void add_cached_walks(const std::string& prefix, FramePointers frame_pointers) {
  for (const Condition condition : {Condition::warm, Condition::cold}) {
    add_walks(prefix,
              {unwind_by_trail, unwind_exactly, condition, 64, on_new_thread, frame_pointers});
  }
  add_case(prefix + "/random", [=] {
    return measure_random_walks(
        {unwind_by_trail, unwind_exactly, frame_pointers, /*has_second_thread=*/false});
  });
}

void add_random_walks(const std::string& name, FramePointers frame_pointers,
                      bool has_second_thread) {
  add_case(name, [=] {
    prepare_libunwind();
    return measure_random_walks(
        {unwind_exactly, unwind_with<libunwind>, frame_pointers, has_second_thread});
  });
}

void add_table_walks(const std::string& prefix, FramePointers frame_pointers) {
  add_walks(
      prefix,
      {unwind_exactly, unwind_with<libunwind>, Condition::warm, 64, on_new_thread, frame_pointers},
      prepare_libunwind);
  add_random_walks(prefix + "/random/one_thread", frame_pointers, /*has_second_thread=*/false);
  add_random_walks(prefix + "/random/two_threads", frame_pointers, /*has_second_thread=*/true);
}

const Cases table_walk_cases([] {
  add_table_walks("tables/frame_pointers", FramePointers::kept);
  add_table_walks("tables/no_frame_pointers", FramePointers::omitted);
  add_cached_walks("cache/frame_pointers", FramePointers::kept);
  add_cached_walks("cache/no_frame_pointers", FramePointers::omitted);
});

}  // namespace
}  // namespace sigwalk::bench
