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
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # install_releases builds the examples of earlier commits
      - run: make run
      - run: make test
      - run: scripts/with-metal-sim build/release/bin/quoin selftest

  macos:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Their GPUs are virtual. Only on Intel do calls go through objc_msgSend_stret.
        os: [macos-15, macos-26, macos-15-intel]
        # Validation finds misuses of Metal, but it also hides some faults of Apple's compiler.
        validation: [plain, validated]
    defaults:
      run:
        shell: bash # when it is named, it has pipefail, so that tee hides no failure
    env:
      DEVICE: metal # by name, so that a runner without Metal does not fall back on the CPU
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # install_releases builds the examples of earlier commits
      - name: Turn on Metal's validation
        if: matrix.validation == 'validated'
        run: |
          printf '%s=1\n' MTL_DEBUG_LAYER MTL_SHADER_VALIDATION \
            MTL_SHADER_VALIDATION_REPORT_TO_STDERR >>"$GITHUB_ENV"
      - run: make
        id: build
      - name: List the devices
        run: |
          mkdir build/report
          build/release/bin/quoin devices 2>&1 | tee build/report/devices.txt
          build/release/bin/quoin devices --json >build/report/devices.json
      - name: Allow for an Intel runner that was given no GPU
        if: runner.arch == 'X64'
        run: |
          if grep -q 'Metal reports no device' build/report/devices.txt; then
            echo '::warning::This runner has no GPU, so Metal was not tested.'
            echo DEVICE=cpu >>"$GITHUB_ENV"
          fi
      - name: Self-test
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        timeout-minutes: 20
        run: |
          build/release/bin/quoin selftest --device "$DEVICE" --speed --save build/report/failed \
            2>&1 | tee build/report/selftest.txt
          # Shader validation prints a bad access, and lets the command buffer succeed.
          if grep -E 'Invalid [a-z]+ (load|store)' build/report/selftest.txt; then exit 1; fi
      - name: Keep the report, and the MSL of what failed
        if: ${{ always() && steps.build.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: selftest-${{ matrix.os }}-${{ matrix.validation }}-${{ github.run_attempt }}
          path: build/report
          if-no-files-found: error
      - run: make run
        if: ${{ !cancelled() }}
      - run: make test
        if: ${{ !cancelled() }}
