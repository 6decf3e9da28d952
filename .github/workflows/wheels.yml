name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: rustup update stable
      - run: tools/build_wheel.sh
      - name: Install the wheel, and read a market with it
        run: |
          python -m pip install dist/mansf-*.whl
          cd "$RUNNER_TEMP"
          mansf --version
          python -c "import mansf; print(mansf.Market(**mansf.generate()))"
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist/mansf-*.whl
          if-no-files-found: error
