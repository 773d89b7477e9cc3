"""`bobsled audit` on 100 and on 1,000 changes. The workflow and git that make the history are real; no agent runs."""

import json
import os
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.audit_history import write_history
from benchmarks.harness import BOBSLED, seconds

SIZES, REPEATS, TARGET = (0, 100, 1000), 3, 12


def _audit(target: Path, tip: str, size: int, trace: Path | None = None) -> None:
    command = [BOBSLED, "audit", tip, "--json", "--repo", str(target)]
    if trace:
        # Bobsled gives git a cleared environment but for PATH, so a stand-in there counts the starts.
        trace.mkdir()
        (trace / "git").write_text(f'#!/bin/sh\necho >> "{trace}/count"\nPATH="{os.environ["PATH"]}" exec git "$@"\n')
        (trace / "git").chmod(0o755)
    env = os.environ | ({"PATH": str(trace)} if trace else {})
    report = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    assert len(report["changes"]) == size


def _print_history(target: Path, tip: str) -> None:
    """The floor: git reads the same commits' diffs and records, and checks nothing."""
    subprocess.run(
        ["git", "-C", target, "log", "--first-parent", "--patch", tip], stdout=subprocess.DEVNULL, check=True
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        target = Path(root, "target.git")
        tips = write_history(target, SIZES)
        print("\n| Changes | `audit --json` | Git processes | `git log --patch` | Ratio |\n|---|---|---|---|---|")
        took = {}
        for size in SIZES:
            works = partial(_audit, target, tips[size], size), partial(_print_history, target, tips[size])
            rounds = [list(map(seconds, works)) for _ in range(REPEATS)]
            took[size], floor = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
            _audit(target, tips[size], size, trace := Path(root, f"trace-{size}"))
            starts = len((trace / "count").read_text())
            print(f"| {size:,} | {took[size]:,.0f} ms | {starts} | {floor:,.0f} ms | {took[size] / floor:.1f}x |")
    none, few, many = took.values()
    ratio, net = many / few, (many - none) / (few - none)
    verdict = "met" if ratio <= TARGET else "MISSED"
    print(f"\n1,000 changes take {ratio:.1f}x the time of 100 ({TARGET}x: {verdict}); without start-up, {net:.1f}x.")
