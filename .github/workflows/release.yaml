name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # The modules are built once, because another machine would give them other digests.
  modules:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version
        run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the modules, and the program that ships them
        run: make modules && cargo build --release --workspace --bin host
      - name: Sign and push them
        env:
          MODULE_SOURCE: ${{ github.server_url }}/${{ github.repository }}
          MODULE_REVISION: ${{ github.sha }}
          MODULE_REPOSITORY: ${{ vars.IMAGE }}/modules
          MODULE_KEY: env://COSIGN_PRIVATE_KEY
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          cosign=$(scripts/test-tool cosign)
          export PATH="${cosign%/*}:$PATH"
          cosign login "${MODULE_REPOSITORY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          scripts/release-modules target/release/host out target/wasm32-wasip2/guest/*.wasm
      - uses: actions/upload-artifact@v4
        with:
          name: modules
          path: out

  build:
    needs: modules
    strategy:
      matrix:
        # The older Ubuntu, so that the programs run on an older C library.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: modules
          path: released-modules
      - run: make dist RELEASED_MODULES=released-modules && mkdir out && cp target/dist/*.tar.gz out
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          make image
          cp -R target/image "out/image-$(dpkg --print-architecture)"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: out

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: oras-project/setup-oras@v1
        with:
          version: 1.3.0
      - uses: actions/download-artifact@v4
        with:
          path: out
          merge-multiple: true
      - name: Push the image
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          oras login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          for architecture in amd64 arm64; do
            oras cp --from-oci-layout "out/image-$architecture:$version" "$IMAGE:$version-$architecture"
          done
          oras manifest index create "$IMAGE:$version" "$version-amd64" "$version-arm64"
          rm -r out/image-*
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          scripts/components "$IMAGE:${GITHUB_REF_NAME#v}" out
          scripts/components "$IMAGE:${GITHUB_REF_NAME#v}" out controller
          scripts/components "$IMAGE:${GITHUB_REF_NAME#v}" out rollouts
          (cd out && sha256sum -- * >../checksums.txt)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes out/* checksums.txt
