# shellcheck shell=bash
# ./dev lint

mapfile -t bench_packages <bench/packages.txt
# shellcheck disable=SC2154 # From builds.sh.
need "${build_packages[@]}" "${test_packages[@]}" "${tool_packages[@]}" "${bench_packages[@]}" \
  clang clang-format clang-tidy libclang-rt-dev shellcheck flake8 mypy python3-typeshed

sources() {
  find . \( -path ./build -o -path ./.git \) -prune -o -type f \( "$@" \) -print | sort
}

echo "== clang-format"
sources -name '*.h' -o -name '*.cc' -o -name '*.c' | xargs clang-format --dry-run --Werror

echo "== shellcheck"
sources -name '*.sh' | xargs shellcheck --external-sources dev .ci/run

echo "== flake8 and mypy"
sources -name '*.py' | xargs /usr/bin/flake8 --max-line-length 100
sources -name '*.py' | xargs /usr/bin/mypy --strict --cache-dir build/mypy

# Clang's own warnings come along, as errors, for the benchmark and fuzzers too.
echo "== clang-tidy"
CI=true configure lint -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DSIGWALK_BUILD_TOOL=ON \
  -DSIGWALK_DEVELOP='tests;bench;fuzz' -DSIGWALK_LINT=ON
# Files that are compiled as one unit are checked so, and each file in one of its builds.
sources -name '*.cc' -o -name '*.c' | /usr/bin/python3 scripts/lint_units.py build/lint >build/lint/units
cp tests/.clang-tidy build/lint/tests/
tidy() {
  clang-tidy --quiet "$@" 2> >(grep -v 'warnings\? generated' >&2)
}
export -f tidy
xargs -d '\n' -P "$(nproc)" -n 1 bash -c 'tidy -p build/lint "$@"' - <build/lint/units
if command -v aarch64-linux-gnu-g++ >/dev/null; then
  tidy tests/header/signal_safe_calls.cc -- -std=c++17 -Iinclude --target=aarch64-linux-gnu
fi
