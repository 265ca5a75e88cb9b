# shellcheck shell=bash
# The CMake builds, each in a folder of its own under build/.

build_packages=(g++ cmake ninja-build)
test_packages=(libgtest-dev libboost-context-dev)
variants=(native)

# configure NAME [CMAKE_FLAG...]
configure() {
  local log=build/$1/configure.log
  mkdir -p "build/$1"
  cmake -S . -B "build/$1" -G Ninja "${@:2}" >"$log" 2>&1 || {
    cat "$log" >&2
    die "could not configure build/$1"
  }
}

# build NAME [CMAKE_FLAG...]: progress goes to standard error, which keeps a
# program's JSON on standard output clean.
build() {
  configure "$@"
  cmake --build "build/$1" --parallel "$(nproc)" >&2
}

build_variant() {
  need "${build_packages[@]}" "${test_packages[@]}"
  build "$1" -DSIGWALK_DEVELOP=tests
}
