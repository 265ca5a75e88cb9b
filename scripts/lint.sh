# shellcheck shell=bash
# ./dev lint

mapfile -t bench_packages <bench/packages.txt
# shellcheck disable=SC2154 # From builds.sh.
need "${build_packages[@]}" "${test_packages[@]}" "${tool_packages[@]}" "${bench_packages[@]}" \
  clang clang-format clang-tidy libclang-rt-dev shellcheck flake8 mypy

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
  -DSIGWALK_DEVELOP='tests;bench;fuzz'
# A file that is built several ways is checked in one of them.
/usr/bin/python3 - build/lint/compile_commands.json <<'END'
import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
path.write_text(json.dumps([*{c["file"]: c for c in json.loads(path.read_text())}.values()]))
END
tidy() {
  clang-tidy --quiet "$@" 2> >(grep -v 'warnings\? generated' >&2)
}
export -f tidy
sources -name '*.cc' -o -name '*.c' | xargs -P "$(nproc)" -n 1 bash -c 'tidy -p build/lint "$@"' -
if command -v aarch64-linux-gnu-g++ >/dev/null; then
  tidy tests/header/signal_safe_calls.cc -- -std=c++17 -Iinclude --target=aarch64-linux-gnu
fi
