#include "lib/profile/demangle.h"

#include <cxxabi.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <memory>

// Otherwise libiberty declares a basename() that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

namespace sigwalk::internal::profile {
namespace {

// Back references let a short symbol stand for a name of any length, and the only way to stop
// libiberty is to jump out of it.
struct RustName {
  std::jmp_buf too_long;
  std::size_t size;
  char text[64 << 10];
};

void append_to_rust_name(const char* piece, std::size_t size, void* erased) {
  RustName& name = *static_cast<RustName*>(erased);
  if (size > sizeof name.text - name.size) std::longjmp(name.too_long, 1);
  std::memcpy(name.text + name.size, piece, size);
  name.size += size;
}

// Unless it is asked to be verbose, libiberty drops hashes, disambiguators and suffixes.
bool demangle_rust(const char* symbol, RustName& name) {
  name.size = 0;
  if (setjmp(name.too_long) != 0) return false;
  return rust_demangle_callback(symbol, DMGL_NO_OPTS, append_to_rust_name, &name) != 0 &&
         name.size != 0;
}

}  // namespace

std::string demangled(const std::string& symbol) {
  // Rust goes first, since its legacy symbols are also valid for C++.
  if (RustName name; demangle_rust(symbol.c_str(), name)) return {name.text, name.size};
  if (symbol.rfind("_Z", 0) != 0) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

}  // namespace sigwalk::internal::profile
