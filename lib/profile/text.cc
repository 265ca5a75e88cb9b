#include "lib/profile/text.h"

#include <algorithm>
#include <clocale>
#include <cstdarg>
#include <cstdio>

namespace sigwalk::internal::profile {
namespace {

// For the calling thread alone. libc keeps the C locale in static memory, so this cannot fail.
class PlainLocale {
 public:
  PlainLocale() : before_(uselocale(newlocale(LC_ALL_MASK, "C", nullptr))) {}
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() { freelocale(uselocale(before_)); }

 private:
  locale_t before_;
};

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  // 0 if the bytes are not UTF-8.
};

Character first_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {lead, 1};
  std::size_t size = 0;
  while ((lead & (0x80U >> size)) != 0) ++size;
  if (size < 2 || size > 4 || size > bytes.size()) return {};
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : bytes.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
  }
  constexpr char32_t kLeastOfSize[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = 0xd800 <= code && code <= 0xdfff;
  if (code < kLeastOfSize[size] || code > 0x10ffff || is_surrogate) return {};
  return {code, size};
}

template <class IsSafe>
std::string escape(std::string_view bytes, IsSafe is_safe) {
  std::string text;
  while (!bytes.empty()) {
    const auto [code, size] = first_character(bytes);
    if (size != 0 && is_safe(code)) {
      text += bytes.substr(0, size);
      bytes.remove_prefix(size);
    } else {
      text += formatted("\\x%02x", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace

std::string formatted(const char* format, ...) {
  const PlainLocale plain;
  std::va_list arguments;
  va_start(arguments, format);
  const int size = std::vsnprintf(nullptr, 0, format, arguments);
  va_end(arguments);
  std::string text(static_cast<std::size_t>(std::max(size, 0)), '\0');
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  va_end(arguments);
  return text;
}

std::string valid_utf8(std::string_view bytes) {
  return escape(bytes, [](char32_t) { return true; });
}

std::string printable(std::string_view bytes, std::string_view reserved) {
  return escape(bytes, [&](char32_t code) {
    if (code >= 0x7f) {
      const bool ends_line = code == 0x2028 || code == 0x2029;
      return code >= 0xa0 && !ends_line && code != 0xfffe && code != 0xffff;
    }
    return code >= ' ' && reserved.find(static_cast<char>(code)) == std::string_view::npos;
  });
}

}  // namespace sigwalk::internal::profile
