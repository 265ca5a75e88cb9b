// This file takes the kind of TLS that the rest of its program does not.

#if SIGWALK_STATIC_TLS
#undef SIGWALK_STATIC_TLS
#define SIGWALK_STATIC_TLS 0
#else
#undef SIGWALK_STATIC_TLS
#define SIGWALK_STATIC_TLS 1
#endif

#include "tests/support/observe.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

SCENARIO(other_kind_of_tls_links_into_the_same_program) {
  expect_healthy_walk(Foreign::stop);
  on_thread([] { expect_healthy_walk(Foreign::stop); });
}

}  // namespace
}  // namespace sigwalk::test
