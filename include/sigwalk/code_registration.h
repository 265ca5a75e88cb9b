// Tells sigwalk about the code that a JIT has made, so that exact traces run through it.
//
//   sigwalk::CodeRegistration registration(eh_frame, size);
//   if (!registration) report(registration.error());
//
// The section is not copied. It must stay as it is while the registration lasts, and may be freed
// at once after that, even while other threads walk.

#ifndef SIGWALK_CODE_REGISTRATION_H_
#define SIGWALK_CODE_REGISTRATION_H_

#include <cstddef>
#include <system_error>
#include <utility>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/registered_code.h"
#include "sigwalk/internal/rules/register_section.h"

namespace sigwalk {

// Make, assign and destroy it outside signal handlers, on any thread.
class CodeRegistration {
 public:
  SIGWALK_INTERNAL_HIDDEN CodeRegistration() noexcept = default;

  // Takes a whole .eh_frame section, relocated, with or without its terminator. If any of it is
  // malformed, none of it is registered.
  SIGWALK_INTERNAL_HIDDEN CodeRegistration(const void* eh_frame, std::size_t size) noexcept
      : error_(internal::register_section(internal::arch::strip_tag(internal::address_of(eh_frame)),
                                          size, functions_)) {}

  SIGWALK_INTERNAL_HIDDEN CodeRegistration(CodeRegistration&& other) noexcept
      : functions_(std::exchange(other.functions_, nullptr)),
        error_(std::exchange(other.error_, 0)) {}

  SIGWALK_INTERNAL_HIDDEN CodeRegistration& operator=(CodeRegistration&& other) noexcept {
    CodeRegistration taken(std::move(other));
    std::swap(functions_, taken.functions_);
    std::swap(error_, taken.error_);
    return *this;
  }

  SIGWALK_INTERNAL_HIDDEN ~CodeRegistration() {
    internal::RegisteredSection::remove_all(functions_);
  }

  // Whether this holds a registration.
  SIGWALK_INTERNAL_HIDDEN explicit operator bool() const noexcept { return functions_ != nullptr; }

  // Why the constructor registered nothing:
  //   invalid_argument   the section is malformed, or describes no code
  //   bad_address        it cannot be read
  //   not_enough_memory
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN std::error_code error() const noexcept {
    return error_ != 0 ? std::error_code(error_, std::generic_category()) : std::error_code();
  }

 private:
  void* functions_ = nullptr;  // Untyped: a member of a hidden type would hide this class.
  int error_ = 0;
};

}  // namespace sigwalk

#endif  // SIGWALK_CODE_REGISTRATION_H_
