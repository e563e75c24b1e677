name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade tests install earlier releases from history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The tests run on the last one, and drive the REPL of 3.13.
          python-version: |
            3.13
            3.11
      - uses: mamba-org/setup-micromamba@v2 # for OpenSearch and otel-tui
        with:
          init-shell: none
      - name: Allow user namespaces, which bubblewrap needs
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run every check
        # sudo resets PATH and HOME. The runner's tools are on that PATH, and its Rust toolchain is in that home.
        run: |
          sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" .ci/run

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install programs that the tests drive
        # A test whose program is missing skips, with the reason.
        run: |
          brew install fish fzf tmux
          cd tests
          npm install --no-package-lock --no-audit --no-fund
      - name: Run the tests
        run: scripts/test
      - name: Run the sweeps, soaks and corpora
        if: ${{ !cancelled() }}
        run: scripts/test -m exhaustive
