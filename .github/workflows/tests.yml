name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # SwiftShader comes with Debian's chromium, which on Ubuntu is a snap.
    container: rust:1.100-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - run: rustup component add rustfmt clippy
      - run: apt-get update && apt-get install -y python3-venv vulkan-validationlayers
      - run: .ci/run
      - run: tools/test_vulkan.sh

  windows:
    runs-on: windows-2025
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      WGPU_BACKEND: dx12
      # WARP, the software adapter of Windows.
      MANSF_ADAPTER: Microsoft Basic Render Driver
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - name: Install DXC
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd "$RUNNER_TEMP"
          gh release download v1.8.2505.1 --repo microsoft/DirectXShaderCompiler --pattern 'dxc_*.zip' --output dxc.zip
          7z x -odxc dxc.zip
          cygpath -w "$PWD/dxc/bin/x64" >> "$GITHUB_PATH"
      - run: cargo test --locked --no-fail-fast
      - run: cargo test --locked --test model dxc -- --ignored

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - run: tools/test.sh
