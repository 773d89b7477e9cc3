# Bobsled's own policy. CI runs the two quick checks with `bobsled check`.
schema_version: 1
setup: [[make, setup]]
checks:
  lint: [make, lint]
  quick: [.venv/bin/pytest, -q, tests/workflow, tests/project, tests/ledger]
routes:  # A starting point. These pairs have not been measured on this repository.
  default: {runner: claude, model: sonnet}
  build: {runner: codex, model: gpt-5.5}
  security_review: {runner: claude, model: opus}
risk:
  high_paths:
    - bobsled/workflow
    - bobsled/ledger
    - bobsled/environments
    - bobsled/runners/relay.py
    - bobsled/broker
    - bobsled/git
    - bobsled/project/policy.py
