// Demangles each line of standard input.

#include <iostream>
#include <string>

#include "lib/symbols/demangle.h"

int main() {
  std::string buffer(1 << 16, '\0');
  for (std::string line; std::getline(std::cin, line);) {
    sigwalk::internal::Text name(buffer.data(), buffer.size());
    sigwalk::internal::demangle(line, name);
    std::cout << name.view() << '\n';
  }
}
