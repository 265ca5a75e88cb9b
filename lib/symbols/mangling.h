// Passes over the parts of a mangled name, by the grammar of the Itanium C++ ABI.
//
// Most of a name is template arguments and parameters, which are not shown, but nothing marks their
// end. They nest far deeper than a handler's stack would let a parser recurse. So the grammar is a
// table, and what remains to be matched is a stack of bytes. Time grows with the name's length
// alone.

#ifndef SIGWALK_LIB_SYMBOLS_MANGLING_H_
#define SIGWALK_LIB_SYMBOLS_MANGLING_H_

#include <string_view>

namespace sigwalk::internal {

// The values are their letters in the table.
enum class Production : char {
  call_offset = 'o',
  cv_qualifiers = 'c',
  discriminator = 'd',
  parameters = 'q',
  template_arguments = 'i',  // Or nothing.
  types_and_end = 'T',
};

// In an expression, GCC has written A::b as "sr1A1b", and the ABI now says "sr1AE1b". Only the rest
// of the name tells which is meant.
enum class Dialect { abi, old_gcc };

// Removes one from the start of `text`. False if it is malformed or nested too deeply.
bool skip_production(Production production, Dialect dialect, std::string_view& text) noexcept;

// A length, and that many characters. Empty if there are none.
std::string_view take_identifier(std::string_view& text) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SYMBOLS_MANGLING_H_
