#include "lib/symbols/demangle.h"

#include <cstddef>

#include "lib/symbols/mangling.h"

namespace sigwalk::internal {
namespace {

// Arrays, not pointers, so that loading the library relocates nothing here.
template <std::size_t TextSize>
struct Spelling {
  char code[4];
  char text[TextSize];
};

// clang-format off
constexpr Spelling<12> kOperators[] = {
    {"nw", " new"}, {"na", " new[]"}, {"dl", " delete"}, {"da", " delete[]"}, {"aw", " co_await"},
    {"ps", "+"}, {"ng", "-"}, {"ad", "&"}, {"de", "*"}, {"co", "~"}, {"nt", "!"}, {"pp", "++"},
    {"mm", "--"}, {"pl", "+"}, {"mi", "-"}, {"ml", "*"}, {"dv", "/"}, {"rm", "%"}, {"an", "&"},
    {"or", "|"}, {"eo", "^"}, {"ls", "<<"}, {"rs", ">>"}, {"aS", "="}, {"pL", "+="}, {"mI", "-="},
    {"mL", "*="}, {"dV", "/="}, {"rM", "%="}, {"aN", "&="}, {"oR", "|="}, {"eO", "^="},
    {"lS", "<<="}, {"rS", ">>="}, {"eq", "=="}, {"ne", "!="}, {"lt", "<"}, {"gt", ">"},
    {"le", "<="}, {"ge", ">="}, {"ss", "<=>"}, {"aa", "&&"}, {"oo", "||"}, {"cm", ","},
    {"pm", "->*"}, {"pt", "->"}, {"cl", "()"}, {"ix", "[]"}};

constexpr Spelling<20> kBuiltInTypes[] = {
    {"v", "void"}, {"b", "bool"}, {"c", "char"}, {"a", "signed char"}, {"h", "unsigned char"},
    {"w", "wchar_t"}, {"Du", "char8_t"}, {"Ds", "char16_t"}, {"Di", "char32_t"}, {"s", "short"},
    {"t", "unsigned short"}, {"i", "int"}, {"j", "unsigned int"}, {"l", "long"},
    {"m", "unsigned long"}, {"x", "long long"}, {"y", "unsigned long long"}, {"n", "__int128"},
    {"o", "unsigned __int128"}, {"f", "float"}, {"d", "double"}, {"e", "long double"},
    {"g", "__float128"}, {"Df", "decimal32"}, {"Dd", "decimal64"}, {"De", "decimal128"},
    {"Dn", "decltype(nullptr)"}};

constexpr Spelling<12> kTypeSuffixes[] = {{"P", "*"}, {"R", "&"}, {"O", "&&"}, {"K", " const"}};

constexpr Spelling<16> kStandardClasses[] = {
    {"Sa", "allocator"}, {"Sb", "basic_string"}, {"Ss", "basic_string"}, {"Si", "basic_istream"},
    {"So", "basic_ostream"}, {"Sd", "basic_iostream"}};

// What the compiler makes for a type, a variable and a function.
constexpr Spelling<20> kOfType[] = {
    {"TV", "vtable for "}, {"TT", "VTT for "}, {"TI", "typeinfo for "},
    {"TS", "typeinfo name for "}};
constexpr Spelling<28> kOfVariable[] = {
    {"GV", "guard variable for "}, {"TH", "TLS init function for "},
    {"TW", "TLS wrapper function for "}};
constexpr Spelling<28> kOfFunction[] = {
    {"GTt", "transaction clone for "}, {"GTn", "non-transaction clone for "}};
// clang-format on

// Each function prints one production and returns true, or returns false and leaves a mess.
class NamePrinter {
 public:
  NamePrinter(std::string_view symbol, Dialect dialect, Text& out)
      : rest_(symbol), dialect_(dialect), out_(out) {}

  bool symbol() { return take("_Z") && entity() && (rest_.empty() || rest_[0] == '.'); }

 private:
  // Only a function within a function and a qualified type nest here, and seldom deeply.
  static constexpr int kMaxNesting = 8;

  [[gnu::noinline]] bool take(std::string_view prefix) { return take_prefix(rest_, prefix); }
  [[gnu::noinline]] bool print(std::string_view text) {
    out_.text(text);
    return true;
  }
  bool skip(Production production) { return skip_production(production, dialect_, rest_); }

  // Null if none of the codes comes next.
  template <class Table>
  [[gnu::noinline]] const char* take_one_of(const Table& table) {
    for (const auto& [code, text] : table) {
      if (take(code)) return text;
    }
    return nullptr;
  }

  bool nested(bool (NamePrinter::*production)()) {
    if (nesting_ == kMaxNesting) return false;
    ++nesting_;
    const bool is_printed = (this->*production)();
    --nesting_;
    return is_printed;
  }

  bool entity() {
    if (const char* text = take_one_of(kOfType)) return print(text) && type();
    if (const char* text = take_one_of(kOfVariable)) return print(text) && name();
    if (const char* text = take_one_of(kOfFunction)) return print(text) && encoding();
    if (take("Tc")) {
      return print("covariant return thunk to ") && skip(Production::call_offset) &&
             skip(Production::call_offset) && encoding();
    }
    if (!take("T")) return encoding();
    const bool is_virtual = !rest_.empty() && rest_[0] == 'v';
    return print(is_virtual ? "virtual thunk to " : "non-virtual thunk to ") &&
           skip(Production::call_offset) && encoding();
  }

  bool encoding() { return name() && skip(Production::parameters); }

  bool type() {
    if (const char* text = take_one_of(kTypeSuffixes))
      return nested(&NamePrinter::type) && print(text);
    if (const char* text = take_one_of(kBuiltInTypes)) return print(text);
    // An operator's code would pass for a name.
    return !rest_.empty() && rest_[0] < 'a' && nested(&NamePrinter::name);
  }

  bool name() {
    if (take("Z")) return nested(&NamePrinter::encoding) && take("E") && print("::") && local();
    if (!take("N")) return first_component();
    if (!skip(Production::cv_qualifiers)) return false;
    if (!take("R")) take("O");
    if (!first_component()) return false;
    while (!take("E")) {
      take("M");  // It follows a variable whose initialiser has a lambda.
      if (!print("::") || !component()) return false;
    }
    return true;
  }

  bool local() {
    if (take("s")) return print("string literal") && skip(Production::discriminator);
    if (take("d") && !(print("{default arg") && ordinal() && print("::"))) return false;
    return nested(&NamePrinter::name) && skip(Production::discriminator);
  }

  bool first_component() {
    if (const char* text = take_one_of(kStandardClasses)) {
      class_ = text;
      return print("std::") && print(text) && tags_and_arguments();
    }
    if (take("St")) print("std::");
    return component();
  }

  bool component() { return unqualified() && tags_and_arguments(); }

  bool tags_and_arguments() {
    while (take("B")) {
      if (!print("[abi:") || !identifier() || !print("]")) return false;
    }
    return skip(Production::template_arguments);
  }

  bool unqualified() {
    const std::string_view enclosing = class_;
    class_ = {};
    if (take("Ut")) return print("{unnamed type") && ordinal();
    if (take("Ul")) return print("{lambda") && skip(Production::types_and_end) && ordinal();
    if (take("cv")) return print("operator ") && type();
    if (take("li")) return print("operator\"\" ") && identifier();
    if (const char* text = take_one_of(kOperators)) return print("operator") && print(text);
    if (rest_.size() >= 2 && (rest_[0] == 'C' || rest_[0] == 'D')) {
      if (rest_[1] < '0' || rest_[1] > '5' || enclosing.empty()) return false;
      if (rest_[0] == 'D') print("~");
      rest_.remove_prefix(2);
      return print(enclosing);
    }
    const bool is_static = take("L");
    class_ = take_identifier(rest_);
    std::string_view probe = class_;
    print(take_prefix(probe, "_GLOBAL__N") ? "(anonymous namespace)" : class_);
    return !class_.empty() && (!is_static || skip(Production::discriminator));
  }

  bool identifier() {
    const std::string_view text = take_identifier(rest_);
    return !text.empty() && print(text);
  }

  // The first has no number, and the second has 0.
  [[gnu::noinline]] bool ordinal() {
    const std::size_t before = rest_.size();
    const std::uint64_t number = take_number(rest_);
    out_.character('#').number(rest_.size() == before ? 1 : number + 2).character('}');
    return take("_");
  }

  std::string_view rest_;
  Dialect dialect_;
  Text& out_;
  std::string_view class_;  // The last component, after which a constructor is named.
  int nesting_ = 0;
};

}  // namespace

void demangle(std::string_view symbol, Text& name) noexcept {
  for (const Dialect dialect : {Dialect::abi, Dialect::old_gcc}) {
    name.clear();
    if (NamePrinter(symbol, dialect, name).symbol()) return;
  }
  name.clear();
  name.text(symbol);
}

}  // namespace sigwalk::internal
