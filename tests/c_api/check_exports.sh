#!/usr/bin/env bash
# Usage, from the repository's root: check_exports.sh LIBRARY
# The shared library has a soname, and exports the public API and nothing else.
set -euo pipefail

readelf -d "$1" | grep -F 'Library soname: [libsigwalk.so.1]'
exported=$(nm -DC --defined-only --format=just-symbols "$1")
diff <(grep -oP '\bsigwalk_\w+(?=\()' include/sigwalk/c_api.h | LC_ALL=C sort -u) \
  <(grep -vE '^sigwalk::(UnwindTables|Sampler|Handshake)::' <<<"$exported" | LC_ALL=C sort)
