// .eh_frame_hdr: a linker's list of a module's functions, in order of address.

#ifndef SIGWALK_INTERNAL_RULES_FRAME_HEADER_H_
#define SIGWALK_INTERNAL_RULES_FRAME_HEADER_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/byte_reader.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class FrameHeader {
 public:
  // Where a function starts, and its FDE.
  struct Entry {
    Address start;
    Address record;
  };

  [[gnu::noinline]] explicit FrameHeader(ModuleBytes& bytes) noexcept : bytes_(bytes) {
    const Address header = bytes.module().header;
    ByteReader reader(bytes, header);
    const std::uint8_t version = reader.byte();
    const std::uint8_t section_encoding = reader.byte();
    const std::uint8_t count_encoding = reader.byte();
    encoding_ = reader.byte();
    const Address section = reader.pointer(section_encoding, header);
    if (version != 1 || !reader.ok() || !bytes.module().extent.contains(section)) return;
    section_ = section;
    if (count_encoding == ByteReader::kOmitted || encoding_ == ByteReader::kOmitted) return;
    const std::size_t count = reader.pointer(count_encoding);
    entries_ = reader.rest().low;
    const std::size_t room = reader.rest().high - entries_;
    is_damaged_ = !reader.ok() || entry_size() == 0 || count > room / entry_size();
    if (!is_damaged_) count_ = count;
  }

  // Where .eh_frame starts; 0 if the header cannot be read.
  [[nodiscard]] Address section() const noexcept { return section_; }

  // 0 if there is no list. A linker leaves it out if it did not understand some record.
  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] bool is_damaged() const noexcept { return section_ == 0 || is_damaged_; }

  [[nodiscard]] Entry entry(std::size_t index) const noexcept {
    return {field(index, 0), field(index, 1)};
  }

  // The FDE of the last function that starts at or before `pc`; 0 if there is none.
  [[nodiscard]] Address record_before(Address pc) const noexcept {
    std::size_t low = 0;
    for (std::size_t high = count_; low < high;) {
      const std::size_t middle = low + (high - low) / 2;
      if (field(middle, 0) <= pc) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low != 0 ? field(low - 1, 1) : 0;
  }

 private:
  [[nodiscard]] std::size_t entry_size() const noexcept {
    return 2 * ByteReader::size_of(encoding_);
  }

  [[nodiscard]] Address field(std::size_t index, std::size_t column) const noexcept {
    constexpr std::uint8_t kUsualEncoding = 0x3b;  // Four signed bytes, from the header.
    const Address header = bytes_.module().header;
    const Address at = entries_ + index * entry_size() + column * entry_size() / 2;
    if (encoding_ != kUsualEncoding) return ByteReader(bytes_, at).pointer(encoding_, header);
    std::int32_t offset = 0;
    return bytes_.read(at, offset) ? header + static_cast<Address>(offset) : 0;
  }

  ModuleBytes& bytes_;
  Address section_ = 0;
  Address entries_ = 0;
  std::size_t count_ = 0;
  std::uint8_t encoding_ = 0;
  bool is_damaged_ = false;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_FRAME_HEADER_H_
