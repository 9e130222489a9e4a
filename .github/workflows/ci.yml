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
      - uses: actions/checkout@v6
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
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          # The runners with Intel processors are being retired.
          - { runner: macos-26, target: x86_64-apple-darwin }
          - { runner: macos-26, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install 1.95 --target ${{ matrix.target }} && rustup default 1.95
      - run: bash .ci/package ${{ matrix.target }}
      - if: matrix.target != 'x86_64-apple-darwin'
        run: dist/lapwing --version
      - if: github.ref_type == 'tag'
        name: The tag is the version, which is how cargo binstall finds the release
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*.tar.gz

  image:
    if: github.ref_type == 'tag'
    needs: [check, binary]
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: x86_64 }
          - { runner: ubuntu-24.04-arm, arch: aarch64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.arch }}-unknown-linux-gnu
          path: dist
      - run: tar -C dist -xzf dist/lapwing-*.tar.gz
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: |
          for stage in plain browser; do
            image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$stage-$ARCH"
            docker build --build-context binary=dist --target "$stage" --tag "$image" .
            docker run --rm "$image" --version
            docker push "$image"
          done

  release:
    needs: [image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Give both processors' images one name
        run: |
          name="ghcr.io/${GITHUB_REPOSITORY,,}"
          image="$name:$GITHUB_REF_NAME"
          docker buildx imagetools create --tag "$image" --tag "$name:latest" "$image"-plain-{x86_64,aarch64}
          docker buildx imagetools create --tag "$image-browser" --tag "$name:browser" "$image"-browser-{x86_64,aarch64}
      - uses: actions/download-artifact@v7
        with:
          pattern: "{x86_64,aarch64}-*"
          merge-multiple: true
      - run: sha256sum lapwing-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes lapwing-*.tar.gz SHA256SUMS
