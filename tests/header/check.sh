#!/usr/bin/env bash
# Usage, from the repository's root: check.sh [COMPILER]
# The core compiles alone under strict flags, and calls nothing outside a short list.
set -euo pipefail
compiler=${1:-c++}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

strict=(-Iinclude -Werror -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion
  -Wold-style-cast -Wcast-qual -Wcast-align -Wundef -Wzero-as-null-pointer-constant -Wextra-semi)
# Clang's table of address-significant symbols names some that no code refers to.
[[ $("$compiler" --version) != *clang* ]] || strict+=(-fno-addrsig)
allowed='getauxval|pthread_self|_GLOBAL_OFFSET_TABLE_|__stack_chk_(fail|guard)|__aarch64_.*'

fail() {
  echo "$*" >&2
  exit 1
}

for header in include/sigwalk/*.h; do
  echo "#include <${header#include/}>" | "$compiler" -std=c++17 "${strict[@]}" -fsyntax-only -xc++ -
done

while read -ra flags; do
  "$compiler" "${flags[@]}" "${strict[@]}" -c tests/header/signal_safe_calls.cc -o "$work/calls.o"
  symbols=$(nm --undefined-only --format=just-symbols "$work/calls.o")
  grep -qx getauxval <<<"$symbols" || fail "${flags[*]}: nm did not list the symbols"
  ! grep -Evx "$allowed" <<<"$symbols" || fail "${flags[*]}: the core needs the symbols above"
  [[ ${flags[*]} == *-fPIC* ]] || continue

  "$compiler" -shared -nostartfiles -Wl,-z,lazy "$work/calls.o" -o "$work/calls.so"
  ! readelf -rW "$work/calls.so" | grep JUMP_SLOT | grep -v __stack_chk_fail ||
    fail "${flags[*]}: the calls above are bound lazily"
  ! readelf -lW "$work/calls.so" | grep -w TLS || fail "${flags[*]}: a shared object has TLS"
  ! nm -DC --defined-only "$work/calls.so" | grep sigwalk:: || fail "${flags[*]}: exports the above"
done <<END
-std=c++17 -O2 -fPIE -fno-exceptions -fno-rtti
-std=c++17 -Os -fPIC -fno-exceptions -fno-rtti -fstack-protector-strong
-std=c++20 -O3 -fPIC
-std=c++20 -O1 -fno-pic -fno-exceptions
END

# A C compiler's link line has no C++ library on it.
"$compiler" -std=c++17 -fno-exceptions -fno-rtti -fno-omit-frame-pointer "${strict[@]}" \
  -c tests/consumers/main.cc -o "$work/main.o"
cc "$work/main.o" -o "$work/main"
"$work/main"
