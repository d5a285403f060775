name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "false"
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-node@v6
        with: { node-version: "22" }
      - uses: actions/setup-python@v6
        with: { python-version: "3.11" }
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Allow the user namespaces that enclose hosts and the watcher
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run --without-corpus
      - run: scripts/check-installs dev crates git

  # The registry's HTTP tests and the end-to-end tests need Linux, so the demo is what runs both programs here.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-node@v6
        with: { node-version: "22" }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --no-fail-fast --all-features --lib --bins --test policy --test promises
        env:
          # The usual one lies behind a link, and some tests compare real paths.
          TMPDIR: ${{ runner.temp }}
      - run: scripts/demo
      - run: scripts/package dev

  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.11" }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --no-fail-fast --all-features --test policy --test promises
      - name: The agent's tests that are not written with Unix paths
        run: 'cargo test --locked --all-features --lib -- mcp:: remote:: shim:: sync:: --skip shim::tests::arguments'
      - run: scripts/package dev
      - run: target/debug/roster policy check examples/organisation.yaml
