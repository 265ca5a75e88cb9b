// Every rule of libc and libstdc++, on demand and in tables, against readelf's reading of the same
// files.

#include <cinttypes>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/tables/fixtures.h"
#include "tests/tables/scratch.h"

namespace sigwalk::test {
namespace {

using internal::Rule;
namespace arch = internal::arch;

// One row of `readelf --debug-dump=frames-interp`. A register that it leaves out is unchanged.
struct ListedRow {
  std::uintptr_t offset = 0;
  std::string cfa;
  std::map<std::string, std::string, std::less<>> registers{};
};

std::string register_name(int number) {
  static constexpr const char* kX86Names[] = {"rax", "rdx", "rcx", "rbx",
                                              "rsi", "rdi", "rbp", "rsp"};
  if (arch::kHasLinkRegister) return number == arch::kDwarfSp ? "sp" : 'x' + std::to_string(number);
  return number < 8 ? kX86Names[number] : 'r' + std::to_string(number);
}

std::string with_sign(std::uintptr_t number) {
  const auto value = static_cast<std::intptr_t>(number);
  return (value < 0 ? "" : "+") + std::to_string(value);
}

// readelf has "u" for both undefined and unchanged.
std::string text_of(internal::Location location) {
  using Kind = internal::Location::Kind;
  if (location.kind() == Kind::at_cfa) return 'c' + with_sign(location.n());
  if (location.kind() == Kind::from_cfa) return 'v' + with_sign(location.n());
  if (location.kind() == Kind::in_register) return 'r' + std::to_string(location.n());
  if (location.kind() == Kind::at_expression) return "exp";
  return location.kind() == Kind::expression ? "vexp" : "u";
}

bool agrees(const Rule& rule, const ListedRow& row) {
  for (int column = 0; column < static_cast<int>(Rule::kColumns); ++column) {
    const auto listed =
        row.registers.find(column == rule.return_column ? "ra" : register_name(column));
    if (text_of(rule.columns[column]) != (listed != row.registers.end() ? listed->second : "u"))
      return false;
  }
  return row.cfa == (rule.cfa == Rule::Cfa::offset
                         ? register_name(rule.base) + with_sign(rule.offset)
                         : "exp");
}

class Listing {
 public:
  explicit Listing(std::uintptr_t load_bias) : load_bias_(load_bias) {}

  void read_line(char* line) {
    Words words;
    for (char* word; (word = strtok_r(line, " ", &line)) != nullptr;) {
      if (*word != '(') words.emplace_back(word);  // As in "r5 (rdi)".
    }
    if (words.size() > 3 && (words[3] == "CIE" || words[3] == "FDE")) {
      start_record(words);
    } else if (!words.empty() && words[0] == "LOC") {
      columns_ = words;
    } else if (!words.empty() && words[0].size() == 16) {
      add_row(words);
    }
  }

  // Checks the last row's last instruction.
  void end_function() {
    if (end_ == 0) return;
    check(row_.offset);
    check(end_ - 1);
    end_ = 0;
  }

  std::size_t functions = 0;
  std::size_t rows = 0;

 private:
  using Words = std::vector<std::string_view>;

  static std::uintptr_t hex(std::string_view word, std::size_t from = 0) {
    return std::strtoul(&word[from], nullptr, 16);
  }

  // The offset of a CIE, or "cie=OFFSET pc=START..END".
  void start_record(const Words& words) {
    end_function();
    if (words[3] == "CIE") return initial_rows_.push_back({hex(words[0]), {}});
    for (const ListedRow& initial : initial_rows_) {
      if (initial.offset == hex(words[4], 4)) row_ = initial;
    }
    row_.offset = hex(words[5], 3);
    end_ = hex(words[5], 21);
    ++functions;
  }

  void add_row(const Words& words) {
    CHECK_THAT(words.size(), ==, columns_.size());
    ListedRow next{hex(words[0]), std::string(words[1])};
    for (std::size_t i = 2; i < words.size(); ++i) {
      next.registers.emplace(columns_[i], words[i] == "s" ? "u" : words[i]);
    }
    if (end_ == 0) {
      next.offset = initial_rows_.back().offset;
      initial_rows_.back() = next;
    } else if (next.offset < end_) {
      if (next.offset > row_.offset) {
        check(row_.offset);
        check(next.offset - 1);
      }
      row_ = next;
      ++rows;
    }
  }

  void check(std::uintptr_t offset) const {
    Rule rule{};
    CHECK_THAT(rule_on_demand(load_bias_ + offset, rule), ==, rule_in_tables(load_bias_ + offset));
    if (agrees(rule, row_)) return;
    dprintf(STDOUT_FILENO, "at %#" PRIxPTR ", readelf has cfa %s\n", offset, row_.cfa.c_str());
    fail(__FILE__, __LINE__, "the rule agrees");
  }

  std::uintptr_t load_bias_;
  Words columns_;
  std::vector<ListedRow> initial_rows_;  // Each with its CIE's offset.
  ListedRow row_;
  std::uintptr_t end_ = 0;  // Of the function being listed.
};

void check_against_readelf(const char* library, const char* function) {
  skip_if_sanitized("it is slow, and reads only what the other builds do");
  if (is_static()) skip("a static program has no libraries");
  Dl_info info;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, function), &info) != 0 && std::strstr(info.dli_fname, library));
  const RefreshReport report = refresh();
  // Opened here, since qemu-user redirects the path.
  const int file = open(info.dli_fname, O_RDONLY);
  std::string text =
      output_of("readelf --debug-dump=frames-interp,no-follow-links " + name_of(file));
  Listing listing(address(info.dli_fbase));
  for (char *rest = text.data(), *line; (line = strtok_r(rest, "\n", &rest)) != nullptr;) {
    listing.read_line(line);
  }
  listing.end_function();
  CHECK_THAT(listing.rows, >, 10'000);
  for (const ModuleReport& module : report.added) {
    if (module.path.find(library) == std::string::npos) continue;
    dprintf(STDOUT_FILENO, "%s: %zu rows of %zu functions agree; %zu functions unsupported\n",
            library, listing.rows, listing.functions, module.unsupported);
    CHECK(module.functions == listing.functions && module.damaged == 0 && module.unsupported == 0);
    return;
  }
  fail(__FILE__, __LINE__, "the library is in the report");
}

SCENARIO_ONCE(rules_of_libc_agree_with_readelf) { check_against_readelf("libc.so", "qsort"); }

SCENARIO_ONCE(rules_of_libstdcxx_agree_with_readelf) {
  check_against_readelf("libstdc++.so", "__cxa_throw");
}

}  // namespace
}  // namespace sigwalk::test
