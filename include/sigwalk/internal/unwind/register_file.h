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
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class RegisterFile {
 public:
  // NOLINTNEXTLINE(*.UninitializedObject): every walk would pay, and few need a register.
  explicit RegisterFile(const ucontext_t* given) noexcept : given_(given) {}

  // From here on they are those of `frame`, and are in the kernel's `context` on a stack.
  void move_to(const Registers& to, Address context) noexcept {
    frame = to;
    given_ = nullptr;
    context_on_stack_ = context;
    in_context_ = context != 0 ? ~std::uint32_t{0} : 0;
    known_ = 0;
  }

  template <class Reader>
  bool get(std::size_t number, Reader& reader, Address& value) const noexcept {
    if ((known_ >> number & 1) != 0) {
      value = values_[number];
      return true;
    }
    if ((in_context_ >> number & 1) == 0) return false;
    if (given_ == nullptr) {
      return context_on_stack_ != 0 &&
             !read_word(reader,
                        context_on_stack_ + arch::context_offset(static_cast<unsigned>(number)),
                        value);
    }
    __builtin_memcpy(
        &value,
        reinterpret_cast<const char*>(given_) + arch::context_offset(static_cast<unsigned>(number)),
        sizeof value);
    return true;
  }

  void set(std::size_t number, Address value) noexcept {
    values_[number] = value;
    known_ |= std::uint32_t{1} << number;
  }

  void lose(std::size_t number) noexcept {
    known_ &= ~(std::uint32_t{1} << number);
    in_context_ &= ~(std::uint32_t{1} << number);
  }

  union {
    Registers frame;  // Whose registers they are.
  };

 private:
  const ucontext_t* given_;  // The user's.
  Address context_on_stack_ = 0;
  // A bit for each register.
  std::uint32_t in_context_ = ~std::uint32_t{0};
  std::uint32_t known_ = 0;
  Address values_[arch::kDwarfRegisters];
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_REGISTER_FILE_H_
