# Checked with actionlint. It has never run on GitHub.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      # The tests install Bobsled on both.
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.12
            3.13

      - run: .ci/packages

      # Ubuntu's AppArmor keeps user namespaces from bubblewrap. The profile that `bobsled doctor` recommends is enough
      # for Bobsled, but the tests also nest sandboxes and run `unshare`, so this throw-away machine lifts the rule.
      - name: Allow user namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0

      - run: make lint

      - run: make test
