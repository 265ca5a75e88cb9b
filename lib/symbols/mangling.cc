#include "lib/symbols/mangling.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>

#include "lib/os/text.h"

namespace sigwalk::internal {
namespace {

// To match a goal, take its first alternative whose `start` the text begins with, and then match
// each goal in `rest`. In `start`, '?' is any character, and '#' looks at a digit and leaves it.
// Goals that have no alternatives here are in match_terminal().
struct Alternative {
  char goal;
  char start[4];
  char rest[5];
};

// clang-format off
constexpr Alternative kGrammar[] = {
    // Template arguments, up to their end.
    {'A', "E", ""}, {'A', "", "aA"},
    // The components of a nested name, up to its end.
    {'P', "E", ""}, {'P', "I", "AP"}, {'P', "S", "zP"}, {'P', "T", "9P"}, {'P', "Dt", "eEP"},
    {'P', "DT", "eEP"}, {'P', "M", "P"}, {'P', "", "uP"},
    // The scopes of an unresolved name, up to their end.
    {'R', "E", ""}, {'R', "", "siR"},
    // Types up to an end, which in a function may have a ref-qualifier.
    {'T', "E", ""}, {'T', "RE", ""}, {'T', "OE", ""}, {'T', "Ty", "T"}, {'T', "Tn", "tT"},
    {'T', "", "tT"},
    // The placement arguments of `new`.
    {'W', "_", ""}, {'W', "", "eW"},
    // Expressions, up to their end.
    {'X', "E", ""}, {'X', "", "eX"},
    // A template argument.
    {'a', "X", "eE"}, {'a', "J", "A"}, {'a', "I", "A"}, {'a', "L_Z", "fE"}, {'a', "LZ", "fE"},
    {'a', "L", "tv"}, {'a', "Tn", "ta"}, {'a', "Ty", "a"}, {'a', "", "t"},
    // ABI tags.
    {'b', "B", "sb"}, {'b', "", ""},
    // cv-qualifiers.
    {'c', "r", "c"}, {'c', "V", "c"}, {'c', "K", "c"}, {'c', "", ""},
    // A discriminator, if any.
    {'d', "__#", "0_"}, {'d', "_#", "1"}, {'d', "", ""},
    // An expression. Any operator that is not listed has two operands.
    {'e', "L_Z", "fE"}, {'e', "LZ", "fE"}, {'e', "L", "tv"}, {'e', "T", "9i"}, {'e', "#", "r"},
    {'e', "fpT", ""}, {'e', "fp", "c9"}, {'e', "fL#", "0pc9"}, {'e', "srN", "Pr"},
    {'e', "sr#", "yr"}, {'e', "sr", "tr"}, {'e', "on", "ui"}, {'e', "dn", "t"}, {'e', "u", "sA"},
    {'e', "cl", "X"}, {'e', "il", "X"}, {'e', "tl", "tX"}, {'e', "cv", "tk"}, {'e', "sP", "A"},
    {'e', "nw", "Wtw"}, {'e', "na", "Wtw"}, {'e', "di", "se"}, {'e', "tr", ""},
    {'e', "dc", "te"}, {'e', "sc", "te"}, {'e', "cc", "te"}, {'e', "rc", "te"},
    {'e', "ti", "t"}, {'e', "st", "t"}, {'e', "at", "t"}, {'e', "qu", "eee"}, {'e', "dX", "eee"},
    {'e', "fl?", "1e"}, {'e', "fr?", "1e"}, {'e', "fL?", "1ee"}, {'e', "fR?", "1ee"},
    {'e', "pp_", "e"}, {'e', "mm_", "e"}, {'e', "pp", "e"}, {'e', "mm", "e"}, {'e', "gs", "e"},
    {'e', "dl", "e"}, {'e', "da", "e"}, {'e', "te", "e"}, {'e', "sz", "e"}, {'e', "az", "e"},
    {'e', "nx", "e"}, {'e', "sp", "e"}, {'e', "tw", "e"}, {'e', "sZ", "e"}, {'e', "ps", "e"},
    {'e', "ng", "e"}, {'e', "ad", "e"}, {'e', "de", "e"}, {'e', "co", "e"}, {'e', "nt", "e"},
    {'e', "aw", "e"}, {'e', "??", "ee"},
    // A function or a variable.
    {'f', "T?", "t"}, {'f', "", "nq"},
    // Template arguments, if any.
    {'i', "I", "A"}, {'i', "", ""},
    // What a conversion converts.
    {'k', "_", "X"}, {'k', "", "e"},
    // What is local to a function.
    {'l', "s", "d"}, {'l', "d", "0_n"}, {'l', "", "nd"},
    // An offset in a thunk.
    {'m', "n", "0_"}, {'m', "", "0_"},
    // A name.
    {'n', "N", "cxP"}, {'n', "Z", "fEl"}, {'n', "St", "ui"}, {'n', "S", "zi"}, {'n', "", "ui"},
    // A call offset.
    {'o', "h", "m"}, {'o', "v", "mm"},
    // The last part of an unresolved name.
    {'r', "on", "ui"}, {'r', "dn", "t"}, {'r', "", "ui"},
    // A type. Those of one letter are matched before the table is asked.
    {'t', "P", "t"}, {'t', "R", "t"}, {'t', "K", "t"}, {'t', "O", "t"}, {'t', "V", "t"},
    {'t', "r", "t"}, {'t', "C", "t"}, {'t', "G", "t"}, {'t', "u", "si"}, {'t', "U#", "sit"},
    {'t', "FY", "T"}, {'t', "F", "T"}, {'t', "M", "tt"}, {'t', "A#", "0_t"}, {'t', "A_", "t"},
    {'t', "A", "e_t"}, {'t', "Ts", "n"}, {'t', "Tu", "n"}, {'t', "Te", "n"}, {'t', "T", "9i"},
    {'t', "Dp", "t"}, {'t', "Dt", "eE"}, {'t', "DT", "eE"}, {'t', "Dv#", "0_t"},
    {'t', "Dv_", "e_t"}, {'t', "Do", "t"}, {'t', "Dx", "t"}, {'t', "DO", "eEt"}, {'t', "Dw", "Tt"},
    {'t', "DF", "01"}, {'t', "DB#", "0_"}, {'t', "DU#", "0_"}, {'t', "D?", ""}, {'t', "", "n"},
    // An unqualified name.
    {'u', "#", "sb"}, {'u', "L", "sdb"}, {'u', "CI?", "t"}, {'u', "C#", "1b"}, {'u', "D#", "1b"},
    {'u', "DC", "R"}, {'u', "Ut", "0_b"}, {'u', "Ul", "T0_b"}, {'u', "cv", "tb"}, {'u', "li", "sb"},
    {'u', "v#", "1s"}, {'u', "", "jb"},
    // The initialiser of `new`.
    {'w', "E", ""}, {'w', "pi", "X"}, {'w', "", "e"},
    // A ref-qualifier, if any.
    {'x', "R", ""}, {'x', "O", ""}, {'x', "", ""},
    // A substitution, after its S.
    {'z', "a", ""}, {'z', "b", ""}, {'z', "d", ""}, {'z', "i", ""}, {'z', "o", ""}, {'z', "s", ""},
    {'z', "t", ""}, {'z', "", "9"},
};
// clang-format on

bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_lower(char c) { return 'a' <= c && c <= 'z'; }
bool is_upper(char c) { return 'A' <= c && c <= 'Z'; }

class Skipper {
 public:
  // NOLINTNEXTLINE(*.UninitializedObject): count_ says which goals are set.
  Skipper(Dialect dialect, std::string_view& text) : dialect_(dialect), text_(text) {}

  bool match(char first) {
    goals_[count_++] = first;
    while (count_ != 0) {
      if (!match_terminal(goals_[--count_])) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] char peek(std::size_t offset = 0) const {
    return offset < text_.size() ? text_[offset] : '\0';
  }

  bool advance_if(bool condition, std::size_t count = 1) {
    if (condition) text_.remove_prefix(count);
    return condition;
  }

  bool match_terminal(char goal) {
    switch (goal) {
      case 'E':
      case '_':
      case 'p':
        return advance_if(peek() == goal);
      case '0':  // Digits, if any.
        take_number(text_);
        return true;
      case '1':  // Any one character.
        return advance_if(!text_.empty());
      case '9':  // The number of a substitution or a parameter.
        while (advance_if(is_digit(peek()) || is_upper(peek()))) continue;
        return advance_if(peek() == '_');
      case 'j':  // An operator.
        return advance_if(is_lower(peek()) && peek(1) != '\0', 2);
      case 'q':  // Parameters. What follows is the end of a local name's function, or a suffix.
        return text_.empty() || peek() == 'E' || peek() == '.' || push("tq");
      case 's':
        return !take_identifier(text_).empty();
      case 't':
        return advance_if(is_lower(peek()) && peek() != 'r' && peek() != 'u') || expand(goal);
      case 'v':  // A literal's value.
        while (advance_if(!text_.empty() && peek() != 'E')) continue;
        return advance_if(peek() == 'E');
      case 'y':  // The scope of an unresolved name.
        return push(dialect_ == Dialect::abi ? "R" : "t");
      default:
        return expand(goal);
    }
  }

  bool expand(char goal) {
    const auto is_before = [](const Alternative& one, char other) { return one.goal < other; };
    const Alternative* const end = std::end(kGrammar);
    for (const auto* at = std::lower_bound(kGrammar, end, goal, is_before);
         at != end && at->goal == goal; ++at) {
      if (take_start(at->start)) return push(at->rest);
    }
    return false;
  }

  bool take_start(const char* start) {
    std::size_t size = 0;
    for (; start[size] != '\0'; ++size) {
      if (start[size] == '#') return advance_if(is_digit(peek(size)), size);
      if (peek(size) == '\0' || (start[size] != '?' && start[size] != peek(size))) return false;
    }
    return advance_if(true, size);
  }

  bool push(const char* goals) {
    for (std::size_t i = std::strlen(goals); i != 0; --i) {
      if (count_ == sizeof goals_) return false;
      goals_[count_++] = goals[i - 1];
    }
    return true;
  }

  Dialect dialect_;
  std::string_view& text_;
  std::size_t count_ = 0;
  char goals_[256];  // About two for each level of nesting.
};

}  // namespace

bool skip_production(Production production, Dialect dialect, std::string_view& text) noexcept {
  return Skipper(dialect, text).match(static_cast<char>(production));
}

std::string_view take_identifier(std::string_view& text) noexcept {
  const std::size_t before = text.size();
  const std::uint64_t size = take_number(text);
  // More digits might have overflowed.
  if (before - text.size() > 9 || size > text.size()) return {};
  const std::string_view identifier(text.data(), size);
  text.remove_prefix(size);
  return identifier;
}

}  // namespace sigwalk::internal
