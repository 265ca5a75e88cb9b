// The general registers that Registers has no room for. An interrupted frame has them all, in a
// context, and each rule says what has become of them in the caller.

#ifndef SIGWALK_INTERNAL_UNWIND_REGISTER_FILE_H_
#define SIGWALK_INTERNAL_UNWIND_REGISTER_FILE_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// The first frame of a walk, or the last that a signal has interrupted.
struct Anchor {
  // NOLINTNEXTLINE(*.UninitializedObject): every walk would pay for it, and sets it soon after.
  explicit Anchor(const ucontext_t* context) noexcept : given_context(context) {}

  // A general register of that frame. False if there is no context.
  template <class Reader>
  [[gnu::always_inline]] bool get(std::size_t number, Reader& reader,
                                  Address& value) const noexcept {
    const std::size_t offset = arch::context_offset(static_cast<unsigned>(number));
    if (context_on_stack != 0) return !reader.peek(context_on_stack + offset, value);
    if (given_context == nullptr) return false;
    __builtin_memcpy(&value, reinterpret_cast<const char*>(given_context) + offset, sizeof value);
    return true;
  }

  union {
    Registers frame;
  };
  const ucontext_t* given_context;  // The user's, or null.
  Address context_on_stack = 0;     // The kernel's, which comes first if there is one.
};

class RegisterFile {
 public:
  // They start as the anchor's.
  // NOLINTNEXTLINE(*.UninitializedObject): known_ says which values are set.
  explicit RegisterFile(const Anchor& anchor) noexcept : anchor_(anchor) {}

  template <class Reader>
  [[gnu::always_inline]] bool get(std::size_t number, Reader& reader,
                                  Address& value) const noexcept {
    if ((known_ >> number & 1) != 0) {
      value = values_[number];
      return true;
    }
    return (changed_ >> number & 1) == 0 && anchor_.get(number, reader, value);
  }

  // The callee's value is gone from then on, and the caller's can be had after commit().
  void replace(std::size_t number, bool is_found, Address value) noexcept {
    const std::uint32_t bit = std::uint32_t{1} << number;
    changed_ |= bit;
    known_ &= ~bit;
    if (is_found) found_ |= bit;
    values_[number] = value;
  }

  void commit() noexcept {
    known_ |= found_;
    found_ = 0;
  }

 private:
  const Anchor& anchor_;
  // A bit for each register.
  std::uint32_t changed_ = 0;  // Since the anchor.
  std::uint32_t known_ = 0;
  std::uint32_t found_ = 0;
  Address values_[arch::kDwarfRegisters];
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_REGISTER_FILE_H_
