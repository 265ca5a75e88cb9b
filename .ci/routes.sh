#!/usr/bin/env bash
# The ways to build sigwalk other than ./dev's: Bazel in the checkout, and then as a dependency.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/sigwalk-bazel
.ci/offline-bazel.sh "$tools"
# CMake runs all the tests. Here they are only analysed, and a few small ones show that Bazel's
# build of each library and of the command works.
flags=(--noshow_progress --per_file_copt='.*@-Werror' --compilation_mode=fastbuild)
"$tools/bazel" --batch build "${flags[@]}" --nobuild //...
"$tools/bazel" --batch test "${flags[@]}" //docs/examples:c_profiler //tests/profile:c_test //tools:sigwalk

.ci/consumers.sh "$tools/bazel"
