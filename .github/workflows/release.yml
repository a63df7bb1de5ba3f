name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: macos-15-intel, name: macos-x86_64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo test --locked --lib
      - run: cargo install --locked --path . --root kimi-otel
      - name: Try it, and add the manual and completions
        run: |
          kimi-otel/bin/kimi-otel export --stdout --home fixtures/demo > /dev/null
          kimi-otel/bin/kimi-otel man kimi-otel/man
          mkdir kimi-otel/completions dist
          for shell in bash fish powershell zsh; do
            kimi-otel/bin/kimi-otel completions "$shell" > "kimi-otel/completions/kimi-otel.$shell"
          done
          cp README.md LICENSE kimi-otel/
          tar czf "dist/kimi-otel-${GITHUB_REF_NAME}-${{ matrix.name }}.tar.gz" kimi-otel/*
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.name }}", path: dist }

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
