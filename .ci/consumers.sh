#!/usr/bin/env bash
# Usage: consumers.sh BAZEL
# Builds and runs a program outside the checkout, by every route to the library.
set -euo pipefail
bazel=$1
checkout=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

start() {
  echo "== consumer: $1 (at ${SECONDS}s)"
  mkdir "$work/$1"
  cd "$work/$1"
  cp "$checkout"/tests/consumers/main.cc .
}

# with_cmake HOW_TO_FIND_SIGWALK [CMAKE_FLAG...]
with_cmake() {
  cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
$1
add_executable(main main.cc)
target_link_libraries(main \${library})
END
  cmake -S . -B build -G Ninja -Dlibrary=sigwalk::sigwalk "${@:2}" >/dev/null
  cmake --build build >build.log || {
    cat build.log
    return 1
  }
  build/main
}

# with_bazel TARGET [BAZEL_FLAG...]
with_bazel() {
  cat >BUILD.bazel <<END
load("@rules_cc//cc:defs.bzl", "cc_binary")
cc_binary(name = "main", srcs = ["main.cc"], deps = ["$1"])
END
  # The sandbox would hide the temporary folder, and the checkout if it is there too.
  "$bazel" --batch --output_base="$PWD.output" run --noshow_progress --spawn_strategy=local \
    --cxxopt=-std=c++17 "${@:2}" //:main
}

# install_from SOURCE NAME: installs, and tries the examples and the command from there.
# The tree is moved first, since nothing in it may depend on where it was put.
install_from() {
  "$1/dev" install "$work/first prefix" >/dev/null 2>"$work/install.log" || {
    cat "$work/install.log"
    return 1
  }
  prefix=$work/$2-prefix
  mv "$work/first prefix" "$prefix"
  start "$2"
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs sigwalk)
  c++ -std=c++17 main.cc "${flags[@]}" -o main
  ./main
  cc -std=c99 "$1/docs/examples/c_profiler.c" "${flags[@]}" -o c_profiler
  ./c_profiler
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs sigwalk-profile)
  cc -std=c99 "$1/tests/profile/c_test.c" "${flags[@]}" -o profile_test
  ./profile_test
  LD_DEBUG=bindings LD_PRELOAD=$prefix/lib/libsigwalk_backtrace.so /usr/bin/python3 \
    -c 'import ctypes; ctypes.CDLL(None).backtrace' 2>loader.log
  grep -q "to .*libsigwalk_backtrace.so.*symbol .backtrace'" loader.log
  "$prefix/bin/sigwalk" record -o profile.folded -- sh -c 'head -c 8000000 /dev/urandom | gzip >/dev/null'
  grep -q gzip profile.folded
  [[ $("$prefix/bin/sigwalk" --version) == "sigwalk $(pkg-config --modversion "$prefix/lib/pkgconfig/sigwalk.pc")" ]]
}

git -C "$checkout" archive --prefix=sigwalk/ -o "$work/sigwalk.tar.gz" HEAD
tar -C "$work" -xf "$work/sigwalk.tar.gz"
install_from "$work/sigwalk" tarball

start find_package
with_cmake 'find_package(sigwalk 0.1 REQUIRED)' -DCMAKE_PREFIX_PATH="$prefix" \
  -Dlibrary='sigwalk::sigwalk;sigwalk::backtrace;sigwalk::profile;-Wl,-u,sigwalk_profile_write'
nm build/main | grep ' T backtrace$' >/dev/null

start released-programs
"$checkout/.ci/released-programs.sh" "$prefix"

# lib64 is no folder that Debian's CMake would choose by itself.
start header-only
cmake -S "$checkout" -B sigwalk -DSIGWALK_HEADER_ONLY=ON -DCMAKE_INSTALL_LIBDIR=lib64 >/dev/null
cmake --install sigwalk --prefix prefix >/dev/null
read -ra flags < <(pkg-config --cflags --libs prefix/lib64/pkgconfig/sigwalk.pc)
c++ -std=c++17 -fsyntax-only main.cc "${flags[@]}"
with_cmake 'find_package(sigwalk REQUIRED)' -Dsigwalk_DIR="$PWD/prefix/lib64/cmake/sigwalk" -Dlibrary=sigwalk::core

# It exports a target of its own, and is built as wheels are: for glibc 2.17, whose loader runs it.
start FetchContent
toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/sigwalk-glibc-2.17
[[ -d $toolchain ]] || micromamba create -q -y -p "$toolchain" -c conda-forge sysroot_linux-64=2.17 gxx_impl_linux-64=10.4
libraries=$toolchain/x86_64-conda-linux-gnu/sysroot/lib64
cp "$checkout/tests/abi/client.cc" .
with_cmake "include(FetchContent)
FetchContent_Declare(sigwalk GIT_REPOSITORY file://$checkout GIT_TAG $(git -C "$checkout" rev-parse HEAD))
FetchContent_MakeAvailable(sigwalk)
add_executable(client client.cc)
target_link_libraries(client sigwalk::sigwalk)
add_library(exported INTERFACE)
target_link_libraries(exported INTERFACE sigwalk::sigwalk)
install(TARGETS exported EXPORT consumer)
install(EXPORT consumer DESTINATION share)" \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_INSTALL_LIBDIR=lib64 \
  -DCMAKE_CXX_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-g++" -DCMAKE_CXX_FLAGS='-Wall -Werror' \
  -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined \
  -DCMAKE_EXE_LINKER_FLAGS="-static-libstdc++ -static-libgcc -Wl,-rpath,$libraries,-I,$libraries/ld-2.17.so"
build/client
cmake --install build --prefix prefix >/dev/null
[[ -e prefix/lib64/libsigwalk.so.1 && ! -e prefix/lib ]]

start workspace
echo "local_repository(name = 'sigwalk', path = '$checkout')" >WORKSPACE
with_bazel @sigwalk//:backtrace --noenable_bzlmod

start bzlmod
cat >MODULE.bazel <<END
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "sigwalk")
local_path_override(module_name = "sigwalk", path = "$checkout")
END
with_bazel @sigwalk
