// CodeRegistration, with code and an .eh_frame that are made here as a JIT would make them.

#include <sys/mman.h>

#include <atomic>
#include <initializer_list>
#include <utility>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

// A CallBack with a frame of the given size and no frame pointer, and its section.
class Generated {
 public:
  static constexpr std::size_t kCieSize = 24;

  Generated() { CHECK(mprotect(code_.low, code_.size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0); }

  void write(std::uint8_t frame) {
    size_ = 0;
    const auto below = static_cast<std::uint8_t>(frame - 8);
    if (kIsAarch64) {
      // str x30, [sp, #-frame]!; mov x2, x0; mov x0, x1; blr x2; ldr x30, [sp], #frame; ret
      const std::uint32_t code[] = {
          0xf8000ffe | (512U - frame) << 12,       0xaa0003e2, 0xaa0103e0, 0xd63f0040,
          0xf84007fe | std::uint32_t{frame} << 12, 0xd65f03c0};
      std::memcpy(code_.low, code, sizeof code);
      add_records({12, 31, 0}, {0x44, 14, frame, 0x80 | 30, static_cast<std::uint8_t>(frame / 8)});
    } else {
      // sub $below, %rsp; xchg %rdi, %rsi; call *%rsi; add $below, %rsp; ret
      const std::uint8_t code[] = {0x48, 0x83, 0xec, below, 0x48, 0x87,  0xfe,
                                   0xff, 0xd6, 0x48, 0x83,  0xc4, below, 0xc3};
      std::memcpy(code_.low, code, sizeof code);
      add_records({12, 7, 8, 0x80 | 16, 1}, {0x44, 14, frame});
    }
    __builtin___clear_cache(code_.low, code_.high());
  }

  [[nodiscard]] CallBack* function() const { return reinterpret_cast<CallBack*>(code_.low); }
  [[nodiscard]] Region section() const { return {section_.low, size_}; }
  [[nodiscard]] CodeRegistration registration() const { return {section_.low, size_}; }

 private:
  using Bytes = std::initializer_list<std::uint8_t>;

  void add(Bytes bytes, std::size_t size) {
    std::memset(section_.low + size_, 0, size);
    std::memcpy(section_.low + size_, bytes.begin(), bytes.size());
    size_ += size;
  }

  void add_records(Bytes common, Bytes own) {
    // Version 1, no augmentation, and factors of 1 and -8.
    add({kCieSize - 4, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, internal::arch::kDwarfReturn}, 13);
    add(common, kCieSize - 13);
    add({28, 0, 0, 0, kCieSize + 4}, 8);
    const std::uintptr_t range[] = {address(code_.low), 24};
    std::memcpy(section_.low + size_, range, sizeof range);
    size_ += sizeof range;
    add(own, 8);
  }

  Region code_ = map(page_size());
  Region section_ = map(page_size());
  std::size_t size_ = 0;
};

Stop stop_under(CallBack* function) {
  Stop stop = Stop::visitor;
  function([](void* result) { *static_cast<Stop*>(result) = trace().trace.stop; }, &stop);
  return stop;
}

SCENARIO(registered_code_is_followed_for_as_long_as_it_is_registered) {
  Generated code;
  code.write(48);
  CHECK_THAT(stop_under(code.function()), !=, Stop::root);
  CodeRegistration first = code.registration();
  CHECK(static_cast<bool>(first));
  expect_trace_through(code.function(), healthy_stop());

  CodeRegistration second(std::move(first));
  CHECK(second && !first);  // NOLINT(*-use-after-move, *.Move): that is defined.
  expect_trace_through(code.function(), healthy_stop());
  second = {};
  CHECK_THAT(stop_under(code.function()), !=, Stop::root);
}

// FRESH.
SCENARIO(new_code_in_the_same_place_gets_its_own_rules) {
  Generated code;
  for (const int frame : {48, 80, 32, 48}) {
    code.write(static_cast<std::uint8_t>(frame));
    const CodeRegistration registration = code.registration();
    expect_trace_through(code.function(), healthy_stop());
  }
}

SCENARIO(malformed_section_is_refused) {
  Generated code;
  struct Damage {
    std::size_t offset;
    char value;
  };
  constexpr std::size_t kFde = Generated::kCieSize;
  // The CIE's length, version and augmentation; no CFA; the FDE's length, link, start and size; an
  // unknown instruction, a state that was never remembered, and an operand that is cut off.
  for (const Damage damage : {Damage{0, 100},
                              {8, 9},
                              {9, 'q'},
                              {13, 7},
                              {kFde, 100},
                              {kFde, 2},
                              {kFde + 4, 100},
                              {kFde + 4, 4},
                              {kFde + 15, 127},
                              {kFde + 23, 127},
                              {kFde + 24, 0x3f},
                              {kFde + 24, 11},
                              {kFde + 31, 14}}) {
    code.write(48);
    code.section().low[damage.offset] = damage.value;
    CHECK(!code.registration());
    CHECK_THAT(stop_under(code.function()), !=, Stop::root);
  }
  code.write(48);
  const auto [low, size] = code.section();
  for (std::size_t part = 0; part < size; ++part) CHECK(!CodeRegistration(low, part));
  CHECK(!CodeRegistration(nullptr, size) && !CodeRegistration(low, ~std::size_t{0}));
  if (!internal::arch::running_on_valgrind()) CHECK(!CodeRegistration(low, 2 * page_size()));
  CHECK(static_cast<bool>(CodeRegistration(low, size + 4)));  // With a terminator.
}

// NO_FAULT.
SCENARIO_ONCE(section_may_be_freed_while_another_thread_walks) {
  if (is_emulated()) skip("the fallback probe can lose a race with munmap");
  if (internal::arch::running_on_valgrind()) skip("Memcheck reports the probes of junk");
  Generated code;
  code.write(48);
  const Region section = code.section();
  std::atomic<int> walks{0};  // Both only pace the two loops.
  std::atomic<bool> is_done{false};
  const auto keep_walking = [&] {
    for (; !is_done; ++walks) stop_under(code.function());
  };
  const Thread walker(keep_walking);
  for (int round = 0; round < 3000 || walks < 3000; ++round) {
    CHECK(mprotect(section.low, page_size(), PROT_READ) == 0);
    {
      const CodeRegistration registration = code.registration();
      CHECK_THAT(stop_under(code.function()), ==, healthy_stop());
    }
    CHECK(mprotect(section.low, page_size(), PROT_NONE) == 0);
  }
  is_done = true;
}

}  // namespace
}  // namespace sigwalk::test
