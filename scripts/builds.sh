# shellcheck shell=bash
# The CMake builds, each in a folder of its own under build/.

build_packages=(g++ cmake ninja-build)
mapfile -t test_packages < <(cat tests/packages.txt tests/*/packages.txt)
mapfile -t tool_packages <tools/packages.txt
# shellcheck disable=SC2034 # For dev.
variants=(native clang asan tsan valgrind aarch64 musl musl-static static)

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

# Debian cannot install arm64 libraries without a change to the whole system, so
# this unpacks them under build/.
fetch_arm64_libraries() {
  local root=$PWD/build/arm64-libraries
  [[ ! -e $root/done ]] || return 0
  local boost package
  boost=$(dpkg-query -W -f '${Depends}' libboost-context-dev | cut -d' ' -f1)
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$root/state" -o Dir::State::status=/dev/null -o "Dir::Cache=$root/state"
    -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$root/state/lists/partial"
  (cd "$root" && "${apt[@]}" update && "${apt[@]}" download "$boost" libgtest-dev libgmock-dev) >&2
  for package in "$root"/*.deb; do dpkg-deb -x "$package" "$root"; done
  rm "$root"/usr/lib/*/libboost_context.so
  touch "$root/done"
}

build_variant() {
  local packages=("${build_packages[@]}" "${test_packages[@]}") flags=(-DSIGWALK_DEVELOP=tests)
  local clang=(-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++) unusual=(-DSIGWALK_TEST_AS_USER=OFF)
  local scenarios_only=("${unusual[@]}" -DSIGWALK_TEST_WITH_RUNTIME=OFF)
  case $1 in
    native)
      packages+=("${tool_packages[@]}")
      flags+=(-DSIGWALK_BUILD_TOOL=ON)
      ;;
    clang)
      packages+=(clang)
      flags+=("${clang[@]}" -DCMAKE_CXX_STANDARD=20 -DSIGWALK_OPTIMIZE='-O2;-march=native')
      ;;
    asan)
      flags+=("${unusual[@]}"
        -DCMAKE_CXX_FLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all'
        -DSIGWALK_TEST_RUNNER='env;ASAN_OPTIONS=detect_stack_use_after_return=1:detect_odr_violation=1')
      ;;
    tsan)
      packages+=(clang libclang-rt-dev)
      flags+=("${clang[@]}" "${unusual[@]}" -DCMAKE_CXX_FLAGS=-fsanitize=thread)
      ;;
    valgrind)
      packages+=(valgrind)
      flags+=("${scenarios_only[@]}" -DSIGWALK_HEADER_ONLY=ON
        -DSIGWALK_TEST_RUNNER='valgrind;--quiet;--error-exitcode=3')
      ;;
    aarch64)
      need "${packages[@]}" g++-aarch64-linux-gnu qemu-user
      fetch_arm64_libraries
      flags+=("${unusual[@]}" -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake)
      ;;
    musl | musl-static)
      packages+=(musl-tools)
      flags+=("${scenarios_only[@]}" -DCMAKE_TOOLCHAIN_FILE=cmake/musl.cmake)
      if [[ $1 == musl ]]; then flags+=(-DSIGWALK_OPTIMIZE=-Os); else flags+=(-DSIGWALK_TEST_LINK=-static); fi
      ;;
    static)
      flags+=("${scenarios_only[@]}" -DSIGWALK_TEST_LINK=-static)
      ;;
  esac
  [[ $1 != *san ]] || flags+=(-DSIGWALK_OPTIMIZE=-O1)
  # One scenario always takes the other kind of TLS.
  [[ $1 != *static && $1 != valgrind ]] || flags+=(-DSIGWALK_TEST_TLS=static)
  need "${packages[@]}"
  build "$1" "${flags[@]}"
}
