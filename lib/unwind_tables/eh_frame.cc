#include "lib/unwind_tables/eh_frame.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "lib/unwind_tables/byte_reader.h"
#include "lib/unwind_tables/cfi_program.h"
#include "lib/unwind_tables/known_errors.h"

namespace sigwalk::internal {
namespace {

// A CIE or an FDE.
struct Record {
  Address common;  // The FDE's CIE; 0 in a CIE.
  ByteReader body;
};

// Where an FDE is, and where the header says that its function starts; 0 if it does not say.
struct Listed {
  Address record;
  Address start;
};

// An FDE.
struct Function {
  Range code;
  Range instructions;
  const CommonInfo* common;
};

Record read_record(ByteReader& reader) {
  std::uint64_t size = reader.fixed<std::uint32_t>();
  if (size == 0xffffffff) size = reader.fixed<std::uint64_t>();
  ByteReader body(reader.take(size));
  const Address here = body.rest().low;
  const auto distance = body.fixed<std::uint32_t>();
  return {distance == 0 ? 0 : here - distance, body};
}

// False at a letter that is not known, whose data cannot be told from what follows.
bool read_augmentation(char letter, ByteReader& data, CommonInfo& common) {
  if (letter == 'R') {
    common.pointer_encoding = data.byte();
  } else if (letter == 'P') {
    data.pointer(data.byte() & ByteReader::kFormat);
  } else if (letter == 'L') {
    data.byte();
  } else if (letter == 'S') {
    common.is_signal_frame = true;
  } else {
    return letter == 'B' || letter == 'G';  // aarch64's second key, and its tagged frames.
  }
  return true;
}

std::optional<CommonInfo> read_common_info(ByteReader reader) {
  CommonInfo common;
  const std::uint8_t version = reader.byte();
  ByteReader letters = reader;
  while (reader.byte() != 0) continue;
  common.code_factor = reader.uleb();
  common.data_factor = reader.sleb();
  common.return_register = version == 1 ? reader.byte() : reader.uleb();
  if (const std::uint8_t first = letters.byte(); first != 0) {
    if (first != 'z') return std::nullopt;
    common.has_augmentation_data = true;
    ByteReader data(reader.take(reader.uleb()));
    while (read_augmentation(static_cast<char>(letters.byte()), data, common)) continue;
    if (!data.ok()) return std::nullopt;
  }
  if ((version != 1 && version != 3) || !reader.ok() ||
      !run_initial_instructions(reader.rest(), common)) {
    return std::nullopt;
  }
  return common;
}

class Parser {
 public:
  explicit Parser(const EhFrameSource& source) : source_(source) {}

  ParsedEhFrame parse() && {
    std::vector<Listed> records = source_.header != 0 ? list_from_header() : scan(source_.section);
    std::sort(records.begin(), records.end(),
              [](const Listed& a, const Listed& b) { return a.record < b.record; });

    std::vector<Function> functions;
    functions.reserve(records.size());
    for (std::size_t i = 0; i < records.size(); ++i) {
      // Records that overlapped would have their bytes read again and again.
      Range room = readable_from(records[i].record);
      if (i + 1 < records.size()) room.high = lesser(room.high, records[i + 1].record);
      const std::optional<Function> function = read_function(room);
      // A damaged start would put its rules on some other function.
      if (!function || (records[i].start != 0 && records[i].start != function->code.low)) {
        ++result_.damaged;
      } else if (!function->code.empty()) {
        functions.push_back(*function);
      }
    }
    std::sort(functions.begin(), functions.end(),
              [](const Function& a, const Function& b) { return a.code.low < b.code.low; });
    build(functions);
    return std::move(result_);
  }

 private:
  // Real ones take a few dozen bytes. The limit bounds the work that each FDE can cause.
  static constexpr std::size_t kMaxCommonSize = 512;

  [[nodiscard]] Range readable_from(Address address) const {
    for (const Range& segment : source_.readable) {
      if (segment.contains(address)) return {address, segment.high};
    }
    return {};
  }

  // With the header's list, one damaged length does not hide the records after it.
  std::vector<Listed> list_from_header() {
    ByteReader reader(readable_from(source_.header));
    const auto [version, section_encoding, count_encoding, entry_encoding] =
        reader.fixed<std::array<std::uint8_t, 4>>();
    const Address section = reader.pointer(section_encoding, source_.header);
    if (version != 1 || !reader.ok() || readable_from(section).empty()) {
      ++result_.damaged;
      return {};
    }
    if (count_encoding != ByteReader::kOmitted && entry_encoding != ByteReader::kOmitted) {
      std::vector<Listed> records;
      for (Address left = reader.pointer(count_encoding); left != 0 && reader.ok(); --left) {
        const Address start = reader.pointer(entry_encoding, source_.header);
        records.push_back({reader.pointer(entry_encoding, source_.header), start});
      }
      if (reader.ok()) return records;
      ++result_.damaged;
    }
    return scan(readable_from(section));
  }

  std::vector<Listed> scan(Range section) {
    std::vector<Listed> records;
    ByteReader reader({section.low, lesser(section.high, readable_from(section.low).high)});
    while (!reader.at_end()) {
      if (ByteReader(reader).fixed<std::uint32_t>() == 0) break;
      const Address start = reader.rest().low;
      const Record record = read_record(reader);
      if (record.common != 0 || !record.body.ok()) records.push_back({start, 0});
    }
    return records;
  }

  const CommonInfo* common_info_at(Address address) {
    const auto [entry, is_new] = commons_.try_emplace(address);
    if (is_new) {
      const Range room = readable_from(address);
      ByteReader reader({room.low, lesser(room.high, room.low + kMaxCommonSize)});
      const Record record = read_record(reader);
      if (record.common == 0) entry->second = read_common_info(record.body);
    }
    return entry->second ? &*entry->second : nullptr;
  }

  std::optional<Function> read_function(Range room) {
    ByteReader reader(room);
    auto [common_address, body] = read_record(reader);
    const CommonInfo* const common = common_info_at(common_address);
    if (common == nullptr) return std::nullopt;
    const Address start = body.pointer(common->pointer_encoding);
    const Address size = body.pointer(common->pointer_encoding & ByteReader::kFormat);
    if (common->has_augmentation_data) body.take(body.uleb());
    if (!body.ok() || (size != 0 && !source_.code.contains(start, size))) return std::nullopt;
    return Function{{start, start + size}, body.rest(), common};
  }

  void build(const std::vector<Function>& functions) {
    TableBuilder builder;
    std::vector<RuleFrom> rules;
    for (std::size_t i = 0; i < functions.size(); ++i) {
      // So one function's damaged size cannot take the rules from others.
      Range code = functions[i].code;
      if (i + 1 < functions.size()) code.high = lesser(code.high, functions[i + 1].code.low);
      // Linkers that fold equal functions may leave a record for each.
      if (code.empty()) continue;
      if (code.high != functions[i].code.high) ++result_.damaged;
      if (!run_instructions(functions[i].instructions, *functions[i].common, code, rules)) {
        ++result_.damaged;
        continue;
      }
      correct_lazy_resolver(rules);
      bool is_whole = true;
      for (const RuleFrom& row : rules) is_whole = builder.add(row.pc, row.rule) && is_whole;
      builder.add(code.high, Rule{});
      ++result_.functions;
      if (!is_whole) ++result_.unsupported;
    }
    result_.packed = std::move(builder).finish();
  }

  const EhFrameSource& source_;
  std::unordered_map<Address, std::optional<CommonInfo>> commons_;
  ParsedEhFrame result_;
};

}  // namespace

ParsedEhFrame parse_eh_frame(const EhFrameSource& source) { return Parser(source).parse(); }

}  // namespace sigwalk::internal
