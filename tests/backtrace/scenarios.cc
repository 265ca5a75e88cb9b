// libgcc's context differs between processors, so this runs in every variant.

#include <dlfcn.h>
#include <unwind.h>

#include <array>
#include <cstdint>
#include <vector>

#include "sigwalk/internal/arch/dwarf.h"
#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

using Answers = std::vector<std::array<std::uintptr_t, 6>>;

_Unwind_Reason_Code ask_everything(_Unwind_Context* context, void* answers) {
  int was_interrupted = 0;
  const std::uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);
  // libgcc leaves the last function's start in the frame beyond the root.
  static_cast<Answers*>(answers)->push_back(
      {pc, static_cast<std::uintptr_t>(was_interrupted), _Unwind_GetCFA(context),
       pc != 0 ? _Unwind_GetRegionStart(context) : 0,
       reinterpret_cast<std::uintptr_t>(_Unwind_GetLanguageSpecificData(context)),
       pc != 0 ? _Unwind_GetGR(context, internal::arch::kDwarfFp) : 0});
  return _URC_NO_REASON;
}

// One call site serves both, so even the first frames are equal. Ours goes first, in a process in
// which libgcc has never unwound.
[[gnu::noinline]] void compare_with_libgcc() {
  using Function = decltype(&_Unwind_Backtrace);
  const auto libgccs = reinterpret_cast<Function>(dlsym(RTLD_NEXT, "_Unwind_Backtrace"));
  const Function functions[] = {_Unwind_Backtrace, libgccs};
  CHECK(functions[0] != functions[1]);
  Answers answers[2];
  for (volatile int i = 0; i < 2; i = i + 1)
    CHECK(functions[i](ask_everything, &answers[i]) == _URC_END_OF_STACK);
  CHECK(answers[0].size() > 4 && answers[0] == answers[1]);
}

SCENARIO(accessors_answer_as_with_libgcc) {
  skip_if_sanitized("the sanitizer has an unwinder of its own");
  compare_with_libgcc();
}

}  // namespace
}  // namespace sigwalk::test
