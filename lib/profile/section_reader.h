// Reads numbers from the bytes of a section, and never beyond them.

#ifndef SIGWALK_LIB_PROFILE_SECTION_READER_H_
#define SIGWALK_LIB_PROFILE_SECTION_READER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sigwalk::internal::profile {

// As substr, but empty if the offset is past the end.
inline std::string_view part_of(std::string_view bytes, std::uint64_t offset,
                                std::uint64_t size = std::string_view::npos) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// Past the end all bytes are 0, which ends every list in DWARF.
class SectionReader {
 public:
  SectionReader(std::string_view bytes, std::uint64_t offset) : rest_(part_of(bytes, offset)) {}

  // Little-endian, of at most 8 bytes.
  std::uint64_t fixed(std::size_t size) {
    std::uint64_t number = 0;
    for (std::size_t i = 0; i < size && i < sizeof number; ++i) number |= byte() << (8 * i);
    return number;
  }

  std::uint64_t uleb() {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      number |= (part & 0x7f) << shift;
      if (part < 0x80) break;
    }
    return number;
  }

 private:
  std::uint64_t byte() {
    if (rest_.empty()) return 0;
    const auto first = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    return first;
  }

  std::string_view rest_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SECTION_READER_H_
