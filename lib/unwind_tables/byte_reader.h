// Reads DWARF's encodings from a range of memory, and never beyond it.

#ifndef SIGWALK_LIB_UNWIND_TABLES_BYTE_READER_H_
#define SIGWALK_LIB_UNWIND_TABLES_BYTE_READER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// After a failure every read gives 0, so callers check ok() once, at the end.
class ByteReader {
 public:
  // The DW_EH_PE_ encodings of pointers.
  static constexpr std::uint8_t kOmitted = 0xff;
  static constexpr std::uint8_t kFormat = 0x0f;

  ByteReader() = default;
  explicit ByteReader(Range range) : rest_(range), ok_(range.low <= range.high) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] Range rest() const { return rest_; }

  void fail() {
    ok_ = false;
    rest_.low = rest_.high;
  }

  Range take(std::uint64_t size) {
    if (!ok_ || size > rest_.high - rest_.low) {
      fail();
      return {};
    }
    rest_.low += size;
    return {rest_.low - size, rest_.low};
  }

  template <class Value>
  Value fixed() {
    Value value{};
    const Range bytes = take(sizeof value);
    if (ok_) std::memcpy(&value, pointer_to(bytes.low), sizeof value);
    return value;
  }

  std::uint8_t byte() { return fixed<std::uint8_t>(); }
  std::uint64_t uleb() { return leb(false); }
  std::int64_t sleb() { return static_cast<std::int64_t>(leb(true)); }

  // `data_base` is what data-relative pointers start from; 0 if they are not allowed.
  Address pointer(std::uint8_t encoding, Address data_base = 0) {
    const Address here = rest_.low;
    const Address value = number(encoding & kFormat);
    switch (encoding >> 4) {
      case 0:
        return value;
      case 1:
        return here + value;
      case 3:
        if (data_base != 0) return data_base + value;
        [[fallthrough]];
      default:
        fail();
        return 0;
    }
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if ((part & 0x80) != 0) continue;
      if (is_signed && (part & 0x40) != 0 && shift < 57) value |= ~std::uint64_t{0} << (shift + 7);
      return value;
    }
    fail();
    return 0;
  }

  Address number(int format) {
    switch (format) {
      case 0x0:
      case 0x4:
      case 0xc:
        return fixed<std::uint64_t>();
      case 0x1:
        return uleb();
      case 0x2:
        return fixed<std::uint16_t>();
      case 0x3:
        return fixed<std::uint32_t>();
      case 0x9:
        return static_cast<Address>(sleb());
      case 0xa:
        return static_cast<Address>(fixed<std::int16_t>());
      case 0xb:
        return static_cast<Address>(fixed<std::int32_t>());
      default:
        fail();
        return 0;
    }
  }

  Range rest_;
  bool ok_ = false;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_BYTE_READER_H_
