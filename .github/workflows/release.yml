name: Release

on:
  push:
    tags: ["v*"]
  # Builds and tries all five, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run: { shell: bash }

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    env:
      # So that the program needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: cargo test --locked --lib
      - run: pipx install 'maturin>=1.9,<2'
      - run: packaging/build
      - name: Install the archive
        if: runner.os != 'Windows'
        run: KIMI_OTEL_INSTALL_DIR=target/installed sh target/packages/install.sh target/packages
      - name: Install the archive with Windows PowerShell
        if: runner.os == 'Windows'
        shell: powershell
        env: { KIMI_OTEL_INSTALL_DIR: target/installed }
        run: target/packages/install.ps1 target/packages
      - name: Try each package
        run: |
          demo=(export --stdout --home fixtures/demo)
          target/installed/kimi-otel "${demo[@]}" > /dev/null
          pipx run --spec target/packages/*.whl kimi-otel "${demo[@]}" > /dev/null
          npm install --global ./target/packages/*.tgz
          kimi-otel "${demo[@]}" > /dev/null
      - name: Check the tag
        if: github.ref_type == 'tag'
        run: test "$(kimi-otel --version)" = "kimi-otel ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v7
        with: { name: "${{ matrix.os }}", path: "target/packages/kimi*", if-no-files-found: error }

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v8
        with: { merge-multiple: true, path: packages }
      - run: |
          packaging/add-installers packages "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- packages/*
        env:
          GH_TOKEN: ${{ github.token }}
