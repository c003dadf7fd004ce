name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        cc: [gcc, clang]
    env:
      CC: ${{ matrix.cc }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # install_releases builds the examples of earlier commits
      - run: make run
      - run: make test
      - run: scripts/with-metal-sim build/release/bin/quoin selftest

  macos:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, macos-15]
    env:
      # Metal's validation layers, for the API and for shaders.
      MTL_DEBUG_LAYER: "1"
      MTL_SHADER_VALIDATION: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # install_releases builds the examples of earlier commits
      - run: make
      - run: build/release/bin/quoin devices
      # By name, so that a runner without Metal fails, and does not fall back on the CPU.
      - run: build/release/bin/quoin selftest --device metal
      - run: make run
        if: ${{ !cancelled() }}
      - run: make test
        if: ${{ !cancelled() }}
