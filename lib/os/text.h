// Makes and takes apart text in a signal handler, where snprintf and strtol are not safe.

#ifndef SIGWALK_LIB_OS_TEXT_H_
#define SIGWALK_LIB_OS_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "sigwalk/internal/address.h"

namespace sigwalk::internal {

// Appends to a buffer, which is always terminated. What does not fit is dropped.
class Text {
 public:
  Text(char* buffer, std::size_t size) noexcept
      : buffer_(buffer), capacity_(buffer != nullptr ? size : 0) {
    clear();
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::string_view view() const noexcept { return {buffer_, size_}; }
  [[nodiscard]] bool is_full() const noexcept { return size_ + 1 >= capacity_; }

  void clear() noexcept {
    size_ = 0;
    if (capacity_ != 0) buffer_[0] = '\0';
  }

  Text& text(std::string_view part) noexcept {
    if (is_full() || part.empty()) return *this;
    const std::size_t count = lesser(part.size(), capacity_ - 1 - size_);
    std::memmove(buffer_ + size_, part.data(), count);
    size_ += count;
    buffer_[size_] = '\0';
    return *this;
  }

  Text& character(char c) noexcept { return text({&c, 1}); }

  // In base 10 or 16.
  Text& number(std::uint64_t value, std::uint64_t base = 10) noexcept {
    char digits[20];
    std::size_t first = sizeof digits;
    do {
      digits[--first] = "0123456789abcdef"[value % base];
      value /= base;
    } while (value != 0);
    return text({digits + first, sizeof digits - first});
  }

 private:
  char* buffer_;
  std::size_t capacity_;
  std::size_t size_ = 0;
};

// Each of these removes what it has read from the start of `text`.

inline bool take_prefix(std::string_view& text, std::string_view prefix) noexcept {
  if (text.size() < prefix.size() || std::string_view(text.data(), prefix.size()) != prefix)
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

// In lower case. It is 0 if there is no digit.
inline std::uint64_t take_number(std::string_view& text, unsigned base = 10) noexcept {
  std::uint64_t value = 0;
  for (; !text.empty(); text.remove_prefix(1)) {
    const unsigned c = static_cast<unsigned char>(text[0]);
    const unsigned digit = c - '0' < 10 ? c - '0' : c - 'a' < 6 ? c - 'a' + 10 : base;
    if (digit >= base) break;
    value = value * base + digit;
  }
  return value;
}

// Up to a blank; the blanks after it go too.
inline std::string_view take_word(std::string_view& text) noexcept {
  const std::string_view word(text.data(), lesser(text.find_first_of(" \t"), text.size()));
  text.remove_prefix(lesser(text.find_first_not_of(" \t", word.size()), text.size()));
  return word;
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_TEXT_H_
