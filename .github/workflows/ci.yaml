name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: tests/e2e/releases/1.14/go.mod
          cache-dependency-path: tests/**/go.sum
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
      - name: Prepare the runner
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qqy docker-registry
          # The e2e suite makes a network namespace without being root.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
