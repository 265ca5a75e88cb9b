# shellcheck shell=bash
# The CMake builds, each in a folder of its own under build/.

build_packages=(g++ cmake ninja-build)
mapfile -t test_packages < <(cat tests/packages.txt tests/*/packages.txt)
mapfile -t tool_packages < <(cat lib/profile/packages.txt tools/packages.txt)
# shellcheck disable=SC2034 # For dev.
variants=(native clang asan tsan valgrind aarch64 aarch64-kernel musl musl-static static newest-boost)

# configure NAME [CMAKE_FLAG...]
configure() {
  local log=build/$1/configure.log
  mkdir -p "build/$1"
  cmake -S . -B "build/$1" -G Ninja "${@:2}" >"$log" 2>&1 || {
    cat "$log" >&2
    die "could not configure build/$1"
  }
}

# [only=TARGETS] build NAME [CMAKE_FLAG...]: progress goes to standard error, which keeps a
# program's JSON on standard output clean.
build() {
  configure "$@"
  # shellcheck disable=SC2086 # Several words.
  cmake --build "build/$1" --parallel "$(nproc)" --target ${only:-all} >&2
}

# Debian cannot install arm64 packages without a change to the whole system, so they are
# unpacked under build/.

# arm64_apt FOLDER COMMAND [ARGUMENT...]: runs one of apt's commands with its state in FOLDER.
arm64_apt() {
  mkdir -p "$1/state/lists/partial"
  (cd "$1" && "$2" -q -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
    -o "Dir::State=$1/state" -o Dir::State::status=/dev/null -o "Dir::Cache=$1/state" \
    -o APT::Sandbox::User="$(id -un)" "${@:3}")
}

# unpack_arm64_packages FOLDER PACKAGE...
unpack_arm64_packages() {
  local package
  arm64_apt "$1" apt-get -q download "${@:2}" >&2
  for package in "$1"/*.deb; do dpkg-deb -x "$package" "$1"; done
}

fetch_arm64_libraries() {
  local root=$PWD/build/arm64-libraries boost
  mapfile -t boost < <(dpkg-query -W -f '${Depends}\n' libboost-{context,fiber}-dev | cut -d' ' -f1)
  local packages=("${boost[@]}" libgtest-dev libgmock-dev)
  [[ $(cat "$root/done" 2>/dev/null) != "${packages[*]}" ]] || return 0
  arm64_apt "$root" apt-get -q update >&2
  unpack_arm64_packages "$root" "${packages[@]}"
  rm "$root"/usr/lib/*/libboost_*.so
  echo "${packages[*]}" >"$root/done"
}

# The last release whose layout registers_of() knows.
fetch_newest_boost() {
  [[ ! -d $1/include/boost ]] || return 0
  command -v micromamba >/dev/null || die "this variant needs micromamba"
  micromamba create -q -y -p "$1" -c conda-forge libboost-devel=1.91 >&2
}

build_variant() {
  local packages=("${build_packages[@]}" "${test_packages[@]}") flags=(-DSIGWALK_DEVELOP=tests)
  local clang=(-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++) unusual=(-DSIGWALK_TEST_AS_USER=OFF)
  local scenarios_only=("${unusual[@]}" -DSIGWALK_TEST_WITH_RUNTIME=OFF)
  case $1 in
    native)
      packages+=("${tool_packages[@]}")
      flags+=(-DSIGWALK_BUILD_TOOL=ON -DSIGWALK_TEST_SHIPPED_LIBRARY=ON)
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
      # ThreadSanitizer deadlocks if a signal comes while pthread_join frees an old stack.
      flags+=("${clang[@]}" "${unusual[@]}" -DCMAKE_CXX_FLAGS=-fsanitize=thread
        -DSIGWALK_TEST_RUNNER='env;GLIBC_TUNABLES=glibc.pthread.stack_cache_size=0x1000000000')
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
      if [[ $1 == musl ]]; then
        # Unlike the compilers of musl's own distributions, musl-gcc does not ask for the header.
        flags+=(-DSIGWALK_OPTIMIZE=-Os '-DSIGWALK_TEST_LINK=-Wl,--eh-frame-hdr')
      else
        flags+=(-DSIGWALK_TEST_LINK=-static)
      fi
      ;;
    newest-boost)
      fetch_newest_boost "$PWD/build/boost-1.91"
      flags+=("${unusual[@]}" -DSIGWALK_TEST_ONLY_BOOST="$PWD/build/boost-1.91")
      local only='boost_static_tls boost_fiber_scenarios'
      ;;
    static)
      flags+=("${scenarios_only[@]}" -DSIGWALK_TEST_LINK=-static)
      ;;
  esac
  [[ $1 != *san ]] || flags+=(-DSIGWALK_OPTIMIZE=-O1)
  # One scenario always takes the other kind of TLS.
  case $1 in
    *static | asan | valgrind | aarch64 | newest-boost) flags+=(-DSIGWALK_TEST_TLS=static) ;;
    clang | tsan | musl) flags+=(-DSIGWALK_TEST_TLS=table) ;;
  esac
  need "${packages[@]}"
  build "$1" "${flags[@]}"
}
