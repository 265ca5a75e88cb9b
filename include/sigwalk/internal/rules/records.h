// The records of .eh_frame: an FDE for each function, and the CIEs that they share.

#ifndef SIGWALK_INTERNAL_RULES_RECORDS_H_
#define SIGWALK_INTERNAL_RULES_RECORDS_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/byte_reader.h"
#include "sigwalk/internal/rules/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// A CIE or an FDE.
struct Record {
  Address common;  // The FDE's CIE; 0 in a CIE.
  Range body;      // What follows that link. Empty at the end of the section, and after damage.
};

[[gnu::noinline]] inline Record read_record(ByteReader& reader) noexcept {
  std::uint64_t size = reader.fixed<std::uint32_t>();
  if (size == 0) return {};
  if (size == 0xffffffff) size = reader.fixed<std::uint64_t>();
  const Address here = reader.rest().low;
  const auto distance = reader.fixed<std::uint32_t>();
  const Range body = reader.take(size - sizeof distance);
  if (body.empty()) reader.fail();
  return {distance == 0 ? 0 : here - distance, body};
}

// A CIE.
struct CommonInfo {
  Address address;  // 0 until one has been read.
  Range instructions;
  std::uint64_t code_factor;
  std::uint64_t data_factor;
  std::uint8_t return_column;
  std::uint8_t pointer_encoding;
  std::uint8_t language_data_encoding;
  bool has_augmentation_data;
  bool is_signal_frame;
};

// False at a letter that is not known, whose data cannot be told from what follows.
inline bool read_augmentation(std::uint8_t letter, ByteReader& data, CommonInfo& common) noexcept {
  if (letter == 'R') {
    common.pointer_encoding = data.byte();
  } else if (letter == 'P') {
    data.pointer(data.byte() & ByteReader::kFormat);
  } else if (letter == 'L') {
    common.language_data_encoding = data.byte();
  } else if (letter == 'S') {
    common.is_signal_frame = true;
  } else {
    return letter == 'B' || letter == 'G';  // aarch64's second key, and its tagged frames.
  }
  return true;
}

[[gnu::noinline]] inline bool read_common_info(ModuleBytes& bytes, Address address,
                                               CommonInfo& common) noexcept {
  // Real ones take a few dozen bytes. The limit bounds the work that each FDE can cause.
  constexpr std::size_t kMaxSize = 512;
  ByteReader reader(bytes, Range{address, lesser(address + kMaxSize, bytes.module().extent.high)});
  const Record record = read_record(reader);
  reader = ByteReader(bytes, record.body);
  common.address = 0;
  common.pointer_encoding = 0;
  common.language_data_encoding = ByteReader::kOmitted;
  common.is_signal_frame = false;
  const std::uint8_t version = reader.byte();
  ByteReader letters = reader;
  while (reader.byte() != 0) continue;
  common.code_factor = reader.uleb();
  common.data_factor = reader.sleb();
  const std::uint64_t return_column = version == 1 ? reader.byte() : reader.uleb();
  const std::uint8_t first = letters.byte();
  common.has_augmentation_data = first == 'z';
  if (common.has_augmentation_data) {
    ByteReader data(bytes, reader.take(reader.uleb()));
    while (read_augmentation(letters.byte(), data, common)) continue;
    if (!data.ok()) return false;
  }
  if (record.common != 0 || (version != 1 && version != 3) || (first != 0 && first != 'z') ||
      return_column >= Rule::kColumns || !reader.ok()) {
    return false;
  }
  common.address = address;
  common.instructions = reader.rest();
  common.return_column = static_cast<std::uint8_t>(return_column);
  return true;
}

// An FDE.
struct Function {
  Function() noexcept { common.address = 0; }  // NOLINT(*.UninitializedObject)

  Range code;
  Range instructions;
  CommonInfo common;
};

// Neighbours share their CIE, so that of the last `function` is kept if it will do.
[[gnu::noinline]] inline bool read_function(ModuleBytes& bytes, const Record& record,
                                            Function& function) noexcept {
  CommonInfo& common = function.common;
  if (record.common == 0 ||
      (record.common != common.address && !read_common_info(bytes, record.common, common))) {
    return false;
  }
  ByteReader body(bytes, record.body);
  const Address start = body.pointer(common.pointer_encoding);
  function.code = {start, start + body.pointer(common.pointer_encoding & ByteReader::kFormat)};
  if (common.has_augmentation_data) body.take(body.uleb());
  function.instructions = body.rest();
  return body.ok() && function.code.low <= function.code.high;
}

inline bool read_function_at(ModuleBytes& bytes, Address address, Function& function) noexcept {
  ByteReader reader(bytes, address);
  return read_function(bytes, read_record(reader), function);
}

// Calls visit(address, record) for each FDE of a section, until that returns false. Returns a
// reader of what is left, which has failed if a record's length is damaged.
template <class Visit>
[[gnu::always_inline]] inline ByteReader for_each_record(ModuleBytes& bytes, Range section,
                                                         Visit visit) {
  ByteReader reader(bytes, section);
  while (!reader.at_end()) {
    const Address address = reader.rest().low;
    const Record record = read_record(reader);
    if (record.body.empty() || (record.common != 0 && !visit(address, record))) break;
  }
  return reader;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_RECORDS_H_
