#include "lib/unwind_tables/eh_frame.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "sigwalk/internal/rules/cfi_program.h"
#include "sigwalk/internal/rules/frame_header.h"
#include "sigwalk/internal/rules/records.h"
#include "sigwalk/internal/rules/section_index.h"
#include "sigwalk/internal/rules/short_rule.h"

namespace sigwalk::internal {
namespace {

class Parser {
 public:
  explicit Parser(ModuleBytes& bytes) : bytes_(bytes), module_(bytes.module()) {}

  ParsedEhFrame parse() && {
    std::vector<Listed> records =
        module_.header != 0 ? list_from_header() : scan(find_section(bytes_));
    std::sort(records.begin(), records.end(),
              [](const Listed& a, const Listed& b) { return a.record < b.record; });

    std::vector<Listed> functions;
    functions.reserve(records.size());
    for (std::size_t i = 0; i < records.size(); ++i) {
      // Records that overlapped would have their bytes read again and again.
      const Address end = i + 1 < records.size() ? records[i + 1].record : module_.extent.high;
      ByteReader reader(bytes_, Range{records[i].record, end});
      const Range& code = function_.code;
      // A damaged start would put its rules on some other function.
      if (!read_function(bytes_, read_record(reader), function_) ||
          (records[i].start != 0 && records[i].start != code.low) ||
          (!code.empty() && !module_.code.contains(code.low, code.high - code.low))) {
        ++result_.damaged;
      } else if (!code.empty()) {
        functions.push_back({code.low, records[i].record});
      }
    }
    std::sort(functions.begin(), functions.end(),
              [](const Listed& a, const Listed& b) { return a.start < b.start; });
    for (std::size_t i = 0; i < functions.size(); ++i) {
      add(functions[i], i + 1 < functions.size() ? functions[i + 1].start : module_.code.high);
    }
    result_.packed = std::move(builder_).finish();
    return std::move(result_);
  }

 private:
  // Its start is 0 if no header gives one.
  using Listed = FrameHeader::Entry;

  // With the header's list, one damaged length does not hide the records after it.
  std::vector<Listed> list_from_header() {
    const FrameHeader header(bytes_);
    if (header.is_damaged()) ++result_.damaged;
    std::vector<Listed> records;
    for (std::size_t i = 0; i < header.count(); ++i) records.push_back(header.entry(i));
    if (!records.empty() || header.section() == 0) return records;
    return scan({header.section(), module_.extent.high});
  }

  std::vector<Listed> scan(Range section) {
    std::vector<Listed> records;
    const auto add_record = [&](Address address, const Record&) {
      records.push_back({0, address});
      return true;
    };
    if (!for_each_record(bytes_, section, add_record).ok()) ++result_.damaged;
    return records;
  }

  // It ends at `limit` at the latest, so one damaged size cannot take the rules from others.
  void add(Listed listed, Address limit) {
    Range& code = function_.code;
    // Linkers that fold equal functions may leave a record for each.
    if (limit == listed.start) return;
    if (!read_function_at(bytes_, listed.record, function_) || code.low != listed.start) return;
    if (code.high > limit) ++result_.damaged;
    code.high = lesser(code.high, limit);

    rows_.clear();
    Rule state;
    const auto keep = [&](Address pc, const Rule& rule) {
      rows_.emplace_back(pc, shorten(rule, bytes_));
    };
    if (!CfiProgram(bytes_, function_, state).run_all(keep)) {
      ++result_.damaged;
      return;
    }
    bool is_whole = true;
    for (const auto& [pc, rule] : rows_) is_whole = builder_.add(pc, rule) && is_whole;
    builder_.add(code.high, {ShortRule::kNone});
    ++result_.functions;
    if (!is_whole) ++result_.unsupported;
  }

  ModuleBytes& bytes_;
  const Module& module_;
  Function function_;
  std::vector<std::pair<Address, ShortRule>> rows_;
  TableBuilder builder_;
  ParsedEhFrame result_;
};

}  // namespace

ParsedEhFrame parse_eh_frame(ModuleBytes& bytes) { return Parser(bytes).parse(); }

}  // namespace sigwalk::internal
