# shellcheck shell=bash
# ./dev fuzz [SECONDS_EACH] [TARGET...]: runs the targets in fuzz/, one at a time.
# New inputs and findings go under build/fuzz/, where the next run picks them up.

seconds=10
if [[ ${1-} =~ ^[0-9]+$ ]]; then
  seconds=$((10#$1))
  shift
fi
((seconds > 0)) || die "usage: ./dev fuzz [SECONDS_EACH] [TARGET...], with at least one second"

targets=(fuzz/*_fuzzer.cc)
targets=("${targets[@]#fuzz/}")
targets=("${targets[@]%_fuzzer.cc}")
(($#)) || set -- "${targets[@]}"
for target; do
  [[ -f fuzz/${target}_fuzzer.cc ]] || die "no fuzz target '$target'; there are: ${targets[*]}"
done

need clang libclang-rt-dev cmake ninja-build
only=${*/%/_fuzzer} build fuzz -DSIGWALK_DEVELOP=fuzz -DCMAKE_CXX_COMPILER=clang++

for target; do
  echo "== fuzz: $target, $seconds s"
  # libFuzzer writes to the first folder only.
  corpora=("build/fuzz/corpus/$target")
  [[ ! -d fuzz/corpus/$target ]] || corpora+=("fuzz/corpus/$target")
  mkdir -p "${corpora[0]}" build/fuzz/findings
  log=build/fuzz/$target.log
  "build/fuzz/fuzz/${target}_fuzzer" -max_total_time="$seconds" -timeout=30 \
    -artifact_prefix="build/fuzz/findings/$target-" "${corpora[@]}" >"$log" 2>&1 || {
    tail -n 80 "$log" >&2
    die "$target failed; to repeat it, run build/fuzz/fuzz/${target}_fuzzer on the input above"
  }
  tail -n 1 "$log"
done
