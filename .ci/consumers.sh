#!/usr/bin/env bash
# Usage: consumers.sh BAZEL
# Builds and runs a program outside the checkout, by every route to the library.
set -euo pipefail
bazel=$1
checkout=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

start() {
  echo "== consumer: $1"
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
target_link_libraries(main sigwalk::sigwalk)
END
  cmake -S . -B build -G Ninja "${@:2}" >/dev/null
  cmake --build build
  build/main
}

with_bazel() {
  cat >BUILD.bazel <<END
load("@rules_cc//cc:defs.bzl", "cc_binary")
cc_binary(name = "main", srcs = ["main.cc"], deps = ["@sigwalk"])
END
  "$bazel" --batch --output_base="$PWD.output" run --noshow_progress --cxxopt=-std=c++17 "$@" //:main
}

# The installed tree is moved, since nothing in it may depend on where it was put.
"$checkout/dev" install "$work/first prefix" >/dev/null
mv "$work/first prefix" "$work/prefix"

start pkg-config
read -ra flags < <(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs sigwalk)
c++ -std=c++17 main.cc "${flags[@]}" -o main
./main

start find_package
with_cmake 'find_package(sigwalk 0.1 REQUIRED)' -DCMAKE_PREFIX_PATH="$work/prefix"

start FetchContent
with_cmake "include(FetchContent)
FetchContent_Declare(sigwalk GIT_REPOSITORY file://$checkout GIT_TAG $(git -C "$checkout" rev-parse HEAD))
FetchContent_MakeAvailable(sigwalk)"

start workspace
echo "local_repository(name = 'sigwalk', path = '$checkout')" >WORKSPACE
with_bazel --noenable_bzlmod

start bzlmod
cat >MODULE.bazel <<END
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "sigwalk")
local_path_override(module_name = "sigwalk", path = "$checkout")
END
with_bazel
