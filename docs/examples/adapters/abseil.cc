// Gives abseil exact traces: absl::GetStackTrace, its failure signal handler, its mutex's deadlock
// reports and its profilers then need no frame pointers.

#include <algorithm>
#include <cstddef>

#include <absl/debugging/stacktrace.h>
#include <sigwalk/exact.h>

namespace {

// The walk starts here, and passes through signal frames, so it needs no context.
int unwind_for_abseil(void** pcs, int* sizes, int capacity, int skip, const void*, int* dropped) {
  const sigwalk::Trace trace =
      sigwalk::unwind(sigwalk::exact, pcs, static_cast<std::size_t>(capacity),
                      {static_cast<std::size_t>(skip) + 2});
  if (sizes != nullptr) std::fill_n(sizes, trace.depth, 0);  // It means "unknown".
  if (dropped != nullptr) *dropped = trace.stop == sigwalk::Stop::buffer_full ? 1 : 0;
  return static_cast<int>(trace.depth);
}

}  // namespace

int main() {
  absl::SetStackUnwinder(unwind_for_abseil);

  // abseil's traces begin with the caller of the function that asks.
  void* abseils[64];
  void* ours[64];
  const auto depth = static_cast<std::size_t>(absl::GetStackTrace(abseils, 64, 0));
  const sigwalk::Trace trace = sigwalk::unwind(sigwalk::exact, ours, 64, {1});
  return depth >= 2 && std::equal(abseils, abseils + depth, ours, ours + trace.depth) ? 0 : 1;
}
