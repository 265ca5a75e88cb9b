# shellcheck shell=bash
# ./dev soak [WALKS [SEED]]: see tests/soak/main.cc.

need g++ cmake ninja-build libgtest-dev libboost-context-dev
configure soak -DSIGWALK_DEVELOP=tests
cmake --build build/soak --parallel "$(nproc)" --target soak >&2
build/soak/tests/soak/soak "$@"
