"""The GitHub Actions workflow that runs `bobsled audit`."""

PATH = ".github/workflows/bobsled-audit.yml"
CHECK_NAME = "bobsled audit"
"""What branch protection calls it."""
SOURCE_VARIABLE = "BOBSLED_SOURCE"
"""The repository variable that says where Bobsled is installed from. Without it the job fails, and says so."""

TEXT = """\
# Checks the records that Bobsled commits with each change. To make it binding, require the check "bobsled audit".
#
# Set the repository variable BOBSLED_SOURCE to a copy of Bobsled that you trust, pinned to a commit:
#   gh variable set BOBSLED_SOURCE --body 'git+https://HOST/OWNER/bobsled@COMMIT'
name: Bobsled

on:
  # This event runs the default branch's copy of this file, so a pull request cannot edit its own audit.
  # Nothing of the pull request is checked out or run: its commits are only read.
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  merge_group:
  # Not on push: the records of a landing are pushed a moment after it.
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  audit:
    name: bobsled audit
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # Before the checkout, so that nothing in a pull request takes part in the installation.
      - name: Install Bobsled
        env:
          SOURCE: ${{ vars.BOBSLED_SOURCE }}
        run: |
          case "$SOURCE" in
            https://* | git+https://*) python -m pip install --quiet "bobsled @ $SOURCE" ;;
            *)
              echo "::error::Set the repository variable BOBSLED_SOURCE to git+https://HOST/OWNER/bobsled@COMMIT"
              exit 1
              ;;
          esac

      # Depth 0 brings the whole history of every branch, the pull request's and bobsled-records/* among them.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Audit the pull request, all but the approval still to come
        if: github.event_name == 'pull_request_target'
        env:
          RANGE: refs/remotes/origin/${{ github.base_ref }}..${{ github.event.pull_request.head.sha }}
        run: bobsled audit --pending "$RANGE"

      - name: Audit the merge group, all but the approval still to come
        if: github.event_name == 'merge_group'
        env:
          RANGE: ${{ github.event.merge_group.base_sha }}..${{ github.event.merge_group.head_sha }}
        run: bobsled audit --pending "$RANGE"

      - name: Audit everything that has landed
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: |
          git remote set-head origin "$GITHUB_REF_NAME"
          bobsled audit
"""
