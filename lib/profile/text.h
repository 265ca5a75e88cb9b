// Text that is safe to put into a format.

#ifndef SIGWALK_LIB_PROFILE_TEXT_H_
#define SIGWALK_LIB_PROFILE_TEXT_H_

#include <string>
#include <string_view>

namespace sigwalk::internal::profile {

// As printf in the C locale: the host's may have a decimal comma, which no format allows.
[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);

// Writes as \xNN each byte that is not part of a UTF-8 character.
std::string valid_utf8(std::string_view bytes);

// The same, and also control characters, U+FFFE, U+FFFF and the bytes in `reserved`.
std::string printable(std::string_view bytes, std::string_view reserved = {});

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_TEXT_H_
