// The instructions around a pc that has no unwind rule.

#ifndef SIGWALK_INTERNAL_ARCH_CODE_H_
#define SIGWALK_INTERNAL_ARCH_CODE_H_

#include <cstddef>

#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::arch {

// Zeros stand for what was not read.
struct Code {
  static constexpr std::size_t kBefore = 16;
  static constexpr std::size_t kFromPc = 16;

  unsigned char bytes[kBefore + kFromPc];

  // The value that starts `offset` bytes from the pc.
  template <class Value>
  [[nodiscard]] Value at(std::ptrdiff_t offset) const noexcept {
    Value value;
    __builtin_memcpy(&value, bytes + kBefore + offset, sizeof value);
    return value;
  }
};

enum class CodeKind {
  unknown,
  signal_return,        // The trampoline that a handler returns to.
  stub,                 // On the way into a function: the call is the last thing that happened.
  stub_after_one_word,  // The same, with so much pushed since.
  stub_after_two_words,
};

// A call or a jump.
struct Branch {
  enum class Kind {
    none,
    direct,    // To `address`.
    by_slot,   // To where the word at `address` points.
    computed,  // To somewhere that the instruction alone does not give.
  };

  Kind kind = Kind::none;
  Address address = 0;
};

}  // namespace sigwalk::internal::arch
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ARCH_CODE_H_
