# shellcheck shell=bash disable=SC2154  # ./dev sets the variables.
# ./dev bench: builds the benchmark, runs it and prints the report.

mapfile -t bench_packages < <(cat lib/profile/packages.txt bench/packages.txt)
need "${build_packages[@]}" "${bench_packages[@]}"
build bench -DSIGWALK_DEVELOP=bench

# Debian's Python modules are for Debian's Python, which need not be first on PATH.
python=/usr/bin/python3
[[ -x $python ]] || python=python3

# A relative --benchmark_out is relative to the caller.
root=$PWD
cd "$caller_dir" || exit
exec "$python" -B "$root/bench/run.py" "$root/build/bench/bench/sigwalk_bench" "$root/build/bench" "$@"
