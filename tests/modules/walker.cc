// A shared object that uses sigwalk as a user's would, with default visibility.

#include <sigwalk/sigwalk.h>

#include "tests/modules/module.h"

namespace {

using sigwalk::Foreign;

sigwalk::StackRegistration registration;

}  // namespace

extern "C" const sigwalk::test::Module test_module = {
    [](void** pcs, std::size_t capacity, Foreign foreign) {
      return sigwalk::unwind(pcs, capacity, {0, foreign});
    },
    [](const sigwalk::Registers& start, Foreign foreign) {
      return sigwalk::walk(start, [](const sigwalk::Frame&) {}, {0, foreign});
    },
    sigwalk::current_probe,
    sigwalk::set_probe,
    sigwalk::forget,
    [](void* low, std::size_t size) {
      registration = {low, size};
    },
};
