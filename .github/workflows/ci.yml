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
          # The older Ubuntu, so that the binary runs on an older glibc too.
          - { runner: ubuntu-22.04, name: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: linux-aarch64 }
          - { runner: macos-15-intel, name: macos-x86_64 }
          - { runner: macos-15, name: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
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
