name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      # Ubuntu keeps user namespaces from bubblewrap unless this is off.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  binary:
    if: github.event_name == 'push'
    strategy:
      fail-fast: false
      matrix:
        include:
          # Built in an older Debian, so that the binary runs on an older glibc too.
          - { runner: ubuntu-24.04, name: linux-x86_64, container: "rust:1.95-bullseye" }
          - { runner: ubuntu-24.04-arm, name: linux-aarch64, container: "rust:1.95-bullseye" }
          - { runner: macos-15-intel, name: macos-x86_64 }
          - { runner: macos-15, name: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: cargo build --release --locked
      - run: tar -czf lapwing-${{ matrix.name }}.tar.gz LICENSE -C target/release lapwing
      - uses: actions/upload-artifact@v4
        with:
          name: lapwing-${{ matrix.name }}
          path: lapwing-${{ matrix.name }}.tar.gz

  release:
    if: github.ref_type == 'tag'
    needs: [check, binary]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum lapwing-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes lapwing-*.tar.gz SHA256SUMS
