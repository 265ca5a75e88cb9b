// CodeRegistration under LLVM's JIT, which keeps no frame pointers.

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <sys/mman.h>

#include <cstring>

#include "tests/exact/fixtures.h"
#include "tests/real_code/true_stack.h"

namespace sigwalk::test {
namespace {

constexpr char kProgram[] = R"(
define void @inner(void (i8*)* %function, i8* %argument) noinline uwtable {
  %frame = alloca [300 x i8]
  %start = getelementptr [300 x i8], [300 x i8]* %frame, i32 0, i32 0
  call void %function(i8* %argument)
  store volatile i8 1, i8* %start
  ret void
}
define void @outer(void (i8*)* %function, i8* %argument) uwtable {
  call void @inner(void (i8*)* %function, i8* %argument)
  call void @inner(void (i8*)* %function, i8* %argument)
  ret void
})";

// A JIT's memory manager is told each section's name and size.
struct Sections {
  Region room = map(1 << 20);
  std::size_t used = 0;
  Region eh_frame{};

  static std::uint8_t* allocate(void* self, std::uintptr_t size, unsigned, unsigned,
                                const char* name) {
    auto& sections = *static_cast<Sections*>(self);
    const Region section{sections.room.low + sections.used, size};
    sections.used += size / 64 * 64 + 128;
    if (std::strcmp(name, ".eh_frame") == 0) sections.eh_frame = section;
    return reinterpret_cast<std::uint8_t*>(section.low);
  }
};

SCENARIO_ONCE(code_from_llvms_jit) {
  LLVMLinkInMCJIT();
  CHECK(!LLVMInitializeNativeTarget() && !LLVMInitializeNativeAsmPrinter());
  LLVMModuleRef module = nullptr;
  char* error = nullptr;
  LLVMMemoryBufferRef source =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(kProgram, sizeof kProgram - 1, "");
  CHECK(!LLVMParseIRInContext(LLVMContextCreate(), source, &module, &error));

  Sections sections;
  CHECK(mprotect(sections.room.low, sections.room.size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
  LLVMMCJITCompilerOptions options;
  LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
  options.OptLevel = 2;
  options.MCJMM = LLVMCreateSimpleMCJITMemoryManager(
      &sections, Sections::allocate,
      [](void* self, std::uintptr_t size, unsigned alignment, unsigned id, const char* name,
         LLVMBool) { return Sections::allocate(self, size, alignment, id, name); },
      [](void*, char**) { return 0; }, [](void*) {});
  LLVMExecutionEngineRef engine = nullptr;
  CHECK(!LLVMCreateMCJITCompilerForModule(&engine, module, &options, sizeof options, &error));
  auto* const outer = reinterpret_cast<CallBack*>(LLVMGetFunctionAddress(engine, "outer"));
  const auto work = [&] { outer([](void*) {}, nullptr); };

  const Score before = score_each_instruction("LLVM's JIT, unregistered", work);
  CHECK(before.right < before.all && before.proven_but_wrong == 0);

  const CodeRegistration registration(sections.eh_frame.low, sections.eh_frame.size);
  CHECK(registration && !registration.error());
  const Score after = score_each_instruction("LLVM's JIT", work);
  CHECK(after.right == after.all && after.proven == after.all);

  CHECK(CodeRegistration(sections.eh_frame.low, 30).error() == std::errc::invalid_argument);
  CHECK(CodeRegistration(sections.room.high(), 30).error() == std::errc::bad_address);
}

}  // namespace
}  // namespace sigwalk::test
