// What the formats share: safe text, and stacks as names.

#ifndef SIGWALK_TOOLS_RECORD_TEXT_H_
#define SIGWALK_TOOLS_RECORD_TEXT_H_

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/record/profile.h"

namespace sigwalk::tool {

[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);

// Writes as \xNN each byte that is not part of a UTF-8 character.
std::string valid_utf8(std::string_view bytes);

// The same, and also control characters, U+FFFE, U+FFFF and the bytes in `reserved`.
std::string printable(std::string_view bytes, std::string_view reserved = {});

inline double seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

// Root first. The names point into `profile`.
std::map<std::vector<std::string_view>, Tally> named_stacks(const Profile& profile);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_TEXT_H_
