// The stacks' functions again. This folder is compiled with -fomit-frame-pointer.

#include "bench/harness/branching_functions.h"
#include "bench/harness/links.h"

namespace sigwalk::bench {

const Link* links_without_frame_pointers() {
  return Links<FramePointers::omitted, CallChain::kMaxDepthWithoutFramePointers>::by_position();
}

const RandomStacks::Function* branching_functions_without_frame_pointers() {
  return BranchingFunctions<FramePointers::omitted>::all();
}

}  // namespace sigwalk::bench
