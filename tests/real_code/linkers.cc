// The stubs of each linker, some of which have no FDE.

#include <dlfcn.h>

#include <string>

#include "tests/real_code/true_stack.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

SCENARIO_ONCE(each_instruction_of_each_linkers_stubs) {
  long without_fde = 0;
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    for (const char* binding : {"lazy", "now"}) {
      const std::string name = "libstubs_" + linker + '_' + binding + ".so";
      void* const library = dlopen(beside_program(name.c_str()), RTLD_LAZY);
      CHECK(library != nullptr);
      auto* const function = reinterpret_cast<void (*)()>(dlsym(library, "call_through_stubs"));
      const Score score = score_each_instruction(name.c_str(), [&] { function(); });
      CHECK(score.all > 20 && score.right == score.all && score.proven == score.all);
      without_fde += score.without_fde;
    }
  }
  CHECK_THAT(without_fde, >, 20);
}

}  // namespace
}  // namespace sigwalk::test
