#!/usr/bin/env bash
# Usage, from the repository's root: check_symbols.sh [COMPILER [LEVEL...]]
# Walks by rules, a TraceCache and write_trace() call nothing outside a short list, and nothing lazily.
set -euo pipefail
compiler=${1:-c++}
levels=("${@:2}")
((${#levels[@]})) || levels=(-Os)  # The likeliest to call memcpy.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

allowed='getauxval|pthread_self|__errno_location|_dl_find_object|_dl_debug_addr|_GLOBAL_OFFSET_TABLE_|__stack_chk_(fail|guard)|__aarch64_.*'

for level in "${levels[@]}"; do
  "$compiler" -std=c++17 "$level" -fPIC -fno-exceptions -I. -Iinclude -DSIGWALK_TEST_SYMBOLS \
    -c tests/tables/walker.cc -o "$work/walker.o"
  "$compiler" -shared -nostartfiles -Wl,-z,lazy "$work/walker.o" -o "$work/walker.so"
  nm --undefined-only --format=just-symbols "$work/walker.o" >"$work/needed"
  grep -qx getauxval "$work/needed"
  unwanted=$(
    grep -Evx "$allowed" "$work/needed" || true
    # On aarch64, a constructor in libgcc calls __getauxval.
    readelf -rlW "$work/walker.so" | grep -E 'JUMP_SLOT|\bTLS\b' |
      grep -Ev '__stack_chk_fail|__getauxval' || true
    nm -DC --defined-only "$work/walker.so" | grep sigwalk:: || true
  )
  if [[ -n $unwanted ]]; then
    printf '%s: needed, bound lazily or exported:\n%s\n' "$level" "$unwanted" >&2
    exit 1
  fi
done
