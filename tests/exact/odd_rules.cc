// Rules that compilers do not write, and code that has none.

#include <algorithm>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"

#define FUNCTION(name, body)                                                                 \
  extern "C" sigwalk::test::CallBack name;                                                   \
  asm(".pushsection .text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name \
      ":\n" body "\n.popsection")

#define WITH_RULES(body) ".cfi_startproc\n" body "\n.cfi_endproc"

#ifdef __x86_64__

#define CALL_BACK "xchg %rdi, %rsi; call *%rsi\n"

// The CFA is in a register that a callee has saved.
FUNCTION(keeps_cfa_in_r12, WITH_RULES(R"(
  push %r12; .cfi_adjust_cfa_offset 8; .cfi_offset r12, -16
  mov %rsp, %r12; .cfi_def_cfa_register r12
  and $-256, %rsp
  call clobbers_r12
  mov %r12, %rsp; .cfi_def_cfa_register rsp
  pop %r12; .cfi_adjust_cfa_offset -8; .cfi_restore r12
  ret)"));
FUNCTION(clobbers_r12, WITH_RULES(R"(
  push %r12; .cfi_adjust_cfa_offset 8; .cfi_offset r12, -16
  xor %r12d, %r12d
  )" CALL_BACK R"(
  pop %r12; .cfi_adjust_cfa_offset -8; .cfi_restore r12
  ret)"));

// As in AES-GCM: the CFA is in a register that only this one leaf is known to leave alone.
FUNCTION(keeps_cfa_in_rax, WITH_RULES(R"(
  mov %rsp, %rax; .cfi_def_cfa_register rax
  and $-256, %rsp
  call leaves_rax
  mov %rax, %rsp; .cfi_def_cfa_register rsp
  ret)"));
FUNCTION(leaves_rax, WITH_RULES("nop; ret"));

// As in SHA-2: cfa = [rsp - 8] + 8.
FUNCTION(keeps_cfa_in_red_zone, WITH_RULES(R"(
  mov %rsp, %rax; .cfi_def_cfa_register rax
  sub $200, %rsp
  mov %rax, -8(%rsp); .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
  xor %eax, %eax
  mov -8(%rsp), %rsp; .cfi_def_cfa rsp, 8
  ret)"));

// As in Montgomery multiplication: cfa = [rsp + r9 * 8] + 8.
FUNCTION(indexes_its_cfa, WITH_RULES(R"(
  mov %rsp, %rax; .cfi_def_cfa_register rax
  sub $200, %rsp
  mov $5, %r9d
  mov %rax, (%rsp, %r9, 8); .cfi_escape 0x0f, 10, 0x77, 0, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
  xor %eax, %eax
  mov (%rsp, %r9, 8), %rsp; .cfi_def_cfa rsp, 8
  ret)"));

// A state that is restored before the call, within one that is not.
FUNCTION(nests_states, WITH_RULES(R"(
  sub $24, %rsp; .cfi_adjust_cfa_offset 24
  .cfi_remember_state
  sub $16, %rsp; .cfi_adjust_cfa_offset 16
  .cfi_remember_state
  sub $16, %rsp; .cfi_adjust_cfa_offset 16
  add $16, %rsp; .cfi_restore_state
  )" CALL_BACK R"(
  add $16, %rsp; .cfi_restore_state
  add $24, %rsp; .cfi_def_cfa_offset 8
  ret)"));

// No FDE and no frame pointer. Its frame has whatever earlier calls have left there.
FUNCTION(has_no_rules, R"(
  push %rbp
  xor %ebp, %ebp
  sub $1600, %rsp
  )" CALL_BACK R"(
  add $1600, %rsp
  pop %rbp
  ret)");

#else

// set_ra_state has two operands, which would pass for instructions that move the CFA.
FUNCTION(sets_signing_state, WITH_RULES(R"(
  hint 25; .cfi_escape 0x2b, 0x0e, 0x7c
  stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24
  .cfi_escape 0x2b, 0x0e, 0x0e, 0x2c, 0x2d
  mov x2, x0; mov x0, x1; blr x2
  ldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30
  hint 29
  ret)"));

// The CFA is in a register that a callee has saved.
FUNCTION(keeps_cfa_in_x19, WITH_RULES(R"(
  stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8
  mov x19, sp; .cfi_def_cfa_register x19
  sub sp, sp, #64
  bl clobbers_x19
  mov sp, x19; .cfi_def_cfa_register sp
  ldp x19, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30
  ret)"));
FUNCTION(clobbers_x19, WITH_RULES(R"(
  stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8
  mov x19, #0; mov x2, x0; mov x0, x1; blr x2
  ldp x19, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30
  ret)"));

// A leaf with no FDE.
FUNCTION(has_no_rules, "udf #0; ret");

#endif

namespace sigwalk::test {
namespace {

void* volatile return_address_in_caller;

[[gnu::noinline]] void call_and_note(CallBack* function) {
  return_address_in_caller =
      internal::pointer_to(internal::arch::strip_signature(internal::return_address()));
  function([](void*) {}, nullptr);
  asm volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
}

SCENARIO(cfa_is_in_a_register_that_a_callee_has_saved) {
  static Chain chain;
  const auto check = [](void*) { expect_trace(chain, healthy_stop()); };
#ifdef __x86_64__
  chain.run([&] { keeps_cfa_in_r12(check, nullptr); });
#else
  chain.run([&] { keeps_cfa_in_x19(check, nullptr); });
#endif
}

#ifdef __x86_64__

SCENARIO(hand_written_rules_hold_at_each_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  Chain chain(2);
  const Stop stop = healthy_stop();
  for (CallBack* function :
       {keeps_cfa_in_r12, keeps_cfa_in_rax, keeps_cfa_in_red_zone, indexes_its_cfa, nests_states}) {
    const auto check = [&] {
      expect_trace(chain, stop, interrupted());
      expect_trace(chain, stop);
    };
    chain.run([&] { single_step([&] { call_and_note(function); }, check); });
  }
}

// Leaves return addresses below the caller's frame.
[[gnu::noinline]] void litter_the_stack(int depth) {  // NOLINT(misc-no-recursion)
  if (depth != 0) litter_the_stack(depth - 1);
  no_tail_call();
}

[[gnu::noinline]] void after_littering(void (*function)(void*), void* argument) {
  litter_the_stack(200);
  has_no_rules(function, argument);
  asm volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
}

SCENARIO(caller_of_code_without_rules_is_guessed_and_marked_so) {
  skip_if_sanitized("a sanitizer's calls leave return addresses that could be live");
  static Observed inner;
  const Observed outer = trace();
  after_littering(
      [](void*) {
        inner = trace();
        no_tail_call();
      },
      nullptr);
  CHECK_THAT(inner.trace.stop, ==, Stop::end_of_chain);
  CHECK_THAT(inner.trace.depth, ==, outer.trace.depth + 3);
  CHECK(std::memcmp(inner.pcs + 5, outer.pcs + 2, (outer.trace.depth - 2) * sizeof(void*)) == 0);
}

#else

SCENARIO(signing_state_is_passed_over) { expect_trace_through(sets_signing_state, healthy_stop()); }

SCENARIO(caller_of_a_leaf_without_rules_is_guessed_and_marked_so) {
  Chain chain;
  const auto check = [&] {
    expect_trace(chain, Stop::end_of_chain, interrupted());
    CHECK_THAT(trace(interrupted()).pcs[2], ==, return_address_in_caller);
    pass();
  };
  handle(SIGILL, check);
  chain.run([] {
    call_and_note(has_no_rules);
    no_tail_call();
  });
  CHECK(false);
}

#endif

// The result of an expression in which register n is 100 * n, and memory has its own addresses.
bool evaluate(std::initializer_list<std::uint8_t> operations, std::uintptr_t& result) {
  std::uint8_t text[64] = {static_cast<std::uint8_t>(operations.size())};
  std::copy(operations.begin(), operations.end(), text + 1);
  internal::Module module{};
  module.extent = module.segment = {address(text), address(text) + sizeof text};
  internal::ModuleBytes bytes(module);
  struct {
    static bool register_value(std::uintptr_t number, std::uintptr_t& value) {
      return (value = 100 * number) != 0;
    }
    static bool load(std::uintptr_t from, std::uintptr_t& value) { return (value = from) != 0; }
  } values;
  return internal::Expression(bytes, address(text)).evaluate(values, result);
}

SCENARIO_ONCE(expressions_are_evaluated_as_dwarf_says) {
  using Operations = std::initializer_list<std::uint8_t>;
  const auto expect = [](Operations operations, std::intptr_t value) {
    std::uintptr_t result = 0;
    CHECK(evaluate(operations, result));
    CHECK_THAT(result, ==, static_cast<std::uintptr_t>(value));
  };
  expect({0x09, 0xfe, 0x0a, 0x00, 0x01, 0x22}, 254);          // const1s -2; const2u 256; plus
  expect({0x11, 0x79, 0x32, 0x1b}, -3);                       // consts -7; lit2; div
  expect({0x11, 0x78, 0x31, 0x26, 0x19}, 4);                  // consts -8; lit1; shra; abs
  expect({0x37, 0x34, 0x1d, 0x1f, 0x20}, 2);                  // lit7; lit4; mod; neg; not
  expect({0x31, 0x32, 0x33, 0x17, 0x1c, 0x1c}, 4);            // 1 2 3; rot: 3 - (1 - 2)
  expect({0x31, 0x35, 0x16, 0x1c}, 4);                        // 1 5; swap; minus
  expect({0x35, 0x31, 0x14, 0x15, 1, 0x24, 0x12, 0x13}, 10);  // 5 1; over; pick 1; shl; dup; drop
  expect({0x09, 0xff, 0x30, 0x2d}, 1);                        // -1 < 0
  expect({0x33, 0x33, 0x2b, 0x33, 0x33, 0x2c, 0x27}, 1);      // (3 > 3) ^ (3 <= 3)
  expect({0x39, 0x31, 0x28, 1, 0, 0x38}, 9);                  // lit9; bra over lit8
  expect({0x92, 40, 0x7f, 0x53, 0x22}, 4299);                 // bregx 40, -1; reg3; plus
  expect({0x0a, 0x01, 0x12, 0x94, 1}, 0x12);                  // the byte at 0x1201
  // Nothing; too few operands; division by 0; a jump out; two endless loops; no such operation.
  for (const Operations bad : {Operations{},
                               {0x31, 0x22},
                               {0x31, 0x30, 0x1b},
                               {0x31, 0x2f, 9, 0},
                               {0x2f, 0xfd, 0xff},
                               {0x31, 0x2f, 0xfc, 0xff},
                               {0x31, 0x31, 0xe0}}) {
    std::uintptr_t result = 0;
    CHECK(!evaluate(bad, result));
  }
}

}  // namespace
}  // namespace sigwalk::test
