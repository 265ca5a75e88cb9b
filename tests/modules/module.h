// The interface of the shared objects that the tests load.

#ifndef SIGWALK_TESTS_MODULES_MODULE_H_
#define SIGWALK_TESTS_MODULES_MODULE_H_

#include <cstddef>

#include <sigwalk/types.h>

namespace sigwalk::test {

// Exported as "test_module".
struct Module {
  Trace (*unwind)(void** pcs, std::size_t capacity, Foreign foreign);
  Trace (*unwind_from)(const Registers& start, Foreign foreign);
  Probe (*current_probe)();
  void (*set_probe)(Probe);
  void (*forget)(const void*, std::size_t);
  void (*register_stack)(void* low, std::size_t size);
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_MODULES_MODULE_H_
