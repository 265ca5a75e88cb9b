// The kinds of page that a bad link can point at.

#ifndef SIGWALK_BENCH_HARNESS_PAGE_KINDS_H_
#define SIGWALK_BENCH_HARNESS_PAGE_KINDS_H_

#include <vector>

namespace sigwalk::bench {

struct PageKind {
  const char* name;
  // Returns null if the machine has no such pages. It never cleans up: call it in a child.
  char* (*make)();
};

std::vector<PageKind> page_kinds();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_PAGE_KINDS_H_
