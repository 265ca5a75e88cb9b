// Reads DWARF's encodings from a range of a module, and never beyond it.

#ifndef SIGWALK_INTERNAL_RULES_BYTE_READER_H_
#define SIGWALK_INTERNAL_RULES_BYTE_READER_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// After a failure every read gives 0, so callers check ok() once, at the end.
class ByteReader {
 public:
  // The DW_EH_PE_ encodings of pointers.
  static constexpr std::uint8_t kOmitted = 0xff;
  static constexpr std::uint8_t kFormat = 0x0f;

  ByteReader(ModuleBytes& bytes, Range range) noexcept
      : bytes_(&bytes), rest_(range), ok_(range.low <= range.high) {
    if (!ok_) fail();
  }

  // Up to the end of the module.
  ByteReader(ModuleBytes& bytes, Address start) noexcept
      : ByteReader(bytes, Range{start, bytes.module().extent.high}) {}

  [[nodiscard]] bool ok() const noexcept { return ok_; }
  [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }
  [[nodiscard]] Range rest() const noexcept { return rest_; }

  void fail() noexcept {
    ok_ = false;
    rest_.low = rest_.high;
  }

  Range take(std::uint64_t size) noexcept {
    if (size > rest_.high - rest_.low) {
      fail();
      return {};
    }
    rest_.low += size;
    return {rest_.low - size, rest_.low};
  }

  template <class Integer>
  [[gnu::noinline]] Integer fixed() noexcept {
    Integer value = 0;
    if (sizeof value > rest_.high - rest_.low || !bytes_->read(rest_.low, value)) {
      fail();
      return 0;
    }
    rest_.low += sizeof value;
    return value;
  }

  std::uint8_t byte() noexcept { return fixed<std::uint8_t>(); }
  std::uint64_t uleb() noexcept { return leb(false); }
  // In two's complement, since sums of damaged operands overflow.
  std::uint64_t sleb() noexcept { return leb(true); }

  // `data_base` is what data-relative pointers start from; 0 if they are not allowed.
  [[gnu::always_inline]] Address pointer(std::uint8_t encoding, Address data_base = 0) noexcept {
    const Address here = rest_.low;
    const Address value = number(encoding & kFormat);
    const int relation = encoding >> 4;
    if (relation == 0) return value;
    if (relation == 1) return here + value;
    if (relation == 3 && data_base != 0) return data_base + value;
    fail();
    return 0;
  }

  // Of 2, 4 or 8 bytes, or else of one.
  [[gnu::noinline]] Address sized(std::size_t size, bool is_signed) noexcept {
    const Address value = size == 8   ? fixed<std::uint64_t>()
                          : size == 4 ? fixed<std::uint32_t>()
                          : size == 2 ? fixed<std::uint16_t>()
                                      : byte();
    const Address sign = is_signed ? Address{1} << (8 * size - 1) : 0;
    return (value ^ sign) - sign;
  }

  // The bytes that a pointer takes; 0 if that varies, or the format is not known.
  static constexpr std::size_t size_of(std::uint8_t encoding) noexcept {
    const int format = encoding & 7;
    return format == 0 || format == 4 ? 8 : format == 3 ? 4 : format == 2 ? 2 : 0;
  }

 private:
  [[gnu::noinline]] std::uint64_t leb(bool is_signed) noexcept {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      std::uint8_t byte = 0;
      if (at_end() || !bytes_->read(rest_.low++, byte)) break;
      const std::uint64_t part = byte;
      value |= (part & 0x7f) << shift;
      if ((part & 0x80) != 0) continue;
      if (is_signed && (part & 0x40) != 0 && shift < 57) value |= ~std::uint64_t{0} << (shift + 7);
      return value;
    }
    fail();
    return 0;
  }

  Address number(std::uint8_t format) noexcept {
    const bool is_signed = (format & 8) != 0;
    if ((format & 7) == 1) return leb(is_signed);
    if (size_of(format) != 0) return sized(size_of(format), is_signed);
    fail();
    return 0;
  }

  ModuleBytes* bytes_;
  Range rest_;
  bool ok_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_BYTE_READER_H_
