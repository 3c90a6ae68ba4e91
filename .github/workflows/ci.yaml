name: CI

on:
  push:
    branches: [main]
  pull_request:
  # An advisory can appear with no commit of ours.
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          deny=$(scripts/test-tool cargo-deny)
          "$deny" --locked check advisories

  checks:
    if: github.event_name != 'schedule'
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
