name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages; Ubuntu has Chromium only as a snap.
    container: rust:1.100-bookworm
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -qq -y python3-venv
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: rustup component add clippy rustfmt
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: target
          key: target-${{ hashFiles('Cargo.lock') }}
      - run: .ci/run
      - if: github.ref_type == 'tag'
        run: .ci/install
