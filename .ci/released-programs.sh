#!/usr/bin/env bash
# Usage, in an empty folder: released-programs.sh PREFIX
# What was written for a release works with the headers and the library that are in PREFIX.
set -euo pipefail
prefix=$1
checkout=$(realpath "$(dirname "$0")/..")
release=57a6823

if ! git -C "$checkout" cat-file -e "$release" 2>/dev/null; then
  echo "skipped released-programs: this checkout has no history"
  exit
fi
git -C "$checkout" archive "$release" docs/examples include | tar -x
read -ra flags < <(pkg-config --cflags --libs "$prefix/lib/pkgconfig/sigwalk.pc")

for source in docs/examples/*.{c,cc}; do
  compiler=(c++ -std=c++17)
  [[ $source == *.cc ]] || compiler=(cc -std=c99)
  "${compiler[@]}" -O1 -fno-omit-frame-pointer -rdynamic "$source" "${flags[@]}" -lboost_context -lgc -o example
  ./example >output 2>&1 || {
    cat output
    echo "$source failed"
    exit 1
  }
done

# Its C header may even be used with this library, but its C++ headers are refused.
cc -std=c99 -Iinclude docs/examples/c_profiler.c "${flags[@]}" -o example
./example >output
if c++ -std=c++17 -Iinclude docs/examples/sampler.cc "${flags[@]}" -o example 2>output; then exit 1; fi
grep -q 'undefined reference to .sigwalk::Sampler' output

# Its core may be linked with this one. Without inlining, the linker merges all that has one name.
c++ -std=c++17 -Iinclude -Dmain=released_main -c "$checkout/tests/consumers/main.cc" -o released.o
c++ -std=c++17 -I"$prefix/include" -Dmain=present_main -c "$checkout/tests/consumers/main.cc" -o present.o
echo 'int released_main(), present_main(); int main() { return released_main() + present_main(); }' >both.cc
for objects in 'released.o present.o' 'present.o released.o'; do
  # shellcheck disable=SC2086 # Two words.
  c++ both.cc $objects -o example
  ./example >output
done
