#!/usr/bin/env bash
# Usage, from the repository's root: check.sh COMPILER SHARED_LIBRARY STATIC_LIBRARY
# Headers and a library that agree work together, and others are refused by name.
set -euo pipefail
compiler=$1 shared=$2 static=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# compile HEADER SED_SCRIPT [FLAG...]: builds the client with an edited copy of the headers.
compile() {
  rm -rf "$work/include"
  cp -r include "$work"
  sed -i -E "$2" "$work/include/sigwalk/$1"
  if [[ -n $2 ]] && cmp -s {.,"$work"}/include/sigwalk/"$1"; then exit 1; fi
  "$compiler" -std=c++17 -I"$work/include" "${@:3}" -c tests/abi/client.cc -o "$work/client.o"
}

link() {
  "$compiler" "$work/client.o" "$@" -pthread -Wl,-rpath,"$(dirname "$shared")" -o "$work/client"
}

# refused WORD COMMAND...
refused() {
  if "${@:2}" 2>"$work/errors"; then exit 1; fi
  grep -q "$1" "$work/errors"
}

echo "The soname and the exported names. Within a soname, that list may only grow."
readelf -d "$shared" | grep -qF 'Library soname: [libsigwalk.so.1]'
nm -DC --defined-only --format=just-symbols "$shared" | LC_ALL=C sort -u | diff tests/abi/exports.txt -

echo "The old string ABI works."
compile version.h '' -D_GLIBCXX_USE_CXX11_ABI=0
for library in "$shared" "$static"; do
  link "$library"
  "$work/client"
done

echo "Older headers, with shorter structs, work."
compile sampler.h '/^  (HandlerStack|bool|std::uint64_t) (handler_stack|perf_under_seccomp|short_of_stack|signal_lost) =/d'
link "$shared"
"$work/client"

echo "Newer headers neither link nor load."
compile version.h 's/(sigwalk_needs_library_abi_1)_[0-9]+/\1_999/'
refused sigwalk_needs_library_abi_1_999 link "$shared"
refused sigwalk_needs_library_abi_1_999 link "$static"
echo 'char sigwalk_needs_library_abi_1_999;' | "$compiler" -shared -fPIC -xc - -o "$work/libnewer.so"
link "$shared" "$work/libnewer.so"
"$work/client"
"$compiler" -shared -xc /dev/null -o "$work/libnewer.so"
refused sigwalk_needs_library_abi_1_999 "$work/client"

echo "Headers with another layout of the tables do not link."
compile internal/tables/module_table.h '/^  std::uint16_t offset;/{h;d}; /^  std::uint16_t rule;/G'
refused TableLayout link "$shared"
