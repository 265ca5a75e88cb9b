// The example heap profiler, preloaded.

#include "tests/profile/fixtures.h"

namespace sigwalk::test {
namespace {

std::string under_profiler(const ScratchFolder& folder, const std::string& command) {
  return output_of("cp " + folder.built("libheap_profiler.so") +
                   " heap.so && LD_PRELOAD=./heap.so " + command);
}

// A line of "amount function" for each function that calls the allocator itself.
std::string own_amounts(const std::string& type) {
  return output_of("go tool pprof -symbolize=none -top -unit=B -nodefraction=0 -sample_index=" +
                   type + " heap.*.pb.gz | awk '$6 ~ /^use_/ { print $1 + 0, $6 }'");
}

SCENARIO_ONCE(heap_profiler_counts_every_kind_of_allocation) {
  const ScratchFolder folder;
  CHECK(under_profiler(folder, folder.built("heap_workload")) == "done\n");
  CHECK_HAS(own_amounts("alloc_space"),
            "2000000 use_threads\n300110 use_realloc\n7000 use_malloc\n600 use_calloc\n60 "
            "use_alignment\n");
  CHECK(own_amounts("inuse_space") == "300000 use_realloc\n1000 use_malloc\n30 use_alignment\n");
}

SCENARIO_ONCE(heap_profiler_stands_on_the_programs_allocator_and_outlasts_its_changes) {
  const ScratchFolder folder;
  CHECK(under_profiler(folder,
                       "LD_PRELOAD='./heap.so libjemalloc.so.2' /usr/bin/python3 -c"
                       " 'import os; os.chdir(\"/proc\"); os.environ.clear(); print(6 * 7)'") ==
        "42\n");
  CHECK_HAS(pprof("-top -sample_index=alloc_space heap.*.pb.gz"), "Py_");
}

SCENARIO_ONCE(programs_work_under_the_heap_profiler) {
  const ScratchFolder folder;
  CHECK(under_profiler(folder, "sqlite3 :memory: 'SELECT length(hex(zeroblob(50000)))'") ==
        "100000\n");
  CHECK_HAS(pprof("-top -sample_index=alloc_space heap.*.pb.gz"), "sqlite3_step");
  CHECK(under_profiler(folder,
                       "/usr/bin/python3 -c 'import os, sqlite3; print(os.system(\"true\"))'") ==
        "0\n");
}

}  // namespace
}  // namespace sigwalk::test
