"""Loading results, against Inspect's `samples_df`; and concluding from them, against importing pandas and scipy."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import bobsled
from benchmarks.harness import BOBSLED, Bench, bench, seconds

ROOT = Path(__file__).parents[1]
INSPECT = ROOT / ".tools/inspect/bin/python"
LOGS = ROOT / ".tools/inspect/logs-10000"
PUBLIC = Path(os.environ.get("BOBSLED_PUBLIC_DATA") or ROOT.parent / "shared/data") / "swe-bench-verified-pairs.csv"
# Each side is timed in a running Python, after its imports.
_SAMPLES_DF = """
import sys, time, pandas
from inspect_ai.analysis import samples_df
for _ in range(3):
    start = time.perf_counter()
    assert len(samples_df(sys.argv[1], quiet=True)) == 10_000
    print(time.perf_counter() - start)
"""


def _row(name: str, took: float, against: str, ratio: str, target: str, met: bool) -> None:
    print(f"| {name} | {took * 1000:,.0f} ms | {against} | {ratio} | {target}: {'met' if met else 'MISSED'} |")


def loading(b: Bench) -> None:
    if not (done := LOGS / "written").exists():
        print("Inspect is writing a log of 10,000 samples. It takes minutes, once.", file=sys.stderr)
        for partial in LOGS.glob("eval/*.eval"):
            partial.unlink()
        b.run(str(INSPECT), str(ROOT / "tests/analysis/inspect_logs.py"), str(LOGS), "10000", "1", "eval")
        done.touch()
    assert b.bob("eval", "import", str(LOGS / "eval"), "--suite", "inspect")["rows"] == 10_000
    theirs = statistics.median(map(float, b.run(str(INSPECT), "-c", _SAMPLES_DF, str(LOGS / "eval")).split()))
    with bobsled.connect(b.home) as bob:
        ours = statistics.median(seconds(lambda: bob.evals.results("inspect")) for _ in range(3))
    against, ratio = f"`samples_df`, {theirs * 1000:,.0f} ms", f"{theirs / ours:.0f}x faster"
    _row("10,000 results into a DataFrame", ours, against, ratio, "10x", theirs >= 10 * ours)


def concluding(b: Bench) -> None:
    b.bob("eval", "import", str(PUBLIC), "--suite", "public")

    def timed(*argv: str) -> float:
        # Outside the repository, so that no independence rule shortens the list of pairs.
        return seconds(lambda: subprocess.run(argv, cwd=b.repo.parent, env=b.env, check=True, capture_output=True))

    commands = [
        (sys.executable, "-c", "import pandas, scipy.stats"),
        (BOBSLED, "eval", "compare", "public"),
        (BOBSLED, "eval", "recommend", "public", "--miss-rate", "0"),
    ]
    rounds = [[timed(*command) for command in commands] for _ in range(5)]
    baseline, compare, recommend = map(statistics.median, zip(*rounds, strict=True))
    against = f"importing pandas and scipy.stats, {baseline * 1000:,.0f} ms"
    for name, took in {"`eval compare`": compare, "`eval recommend`": recommend, "Both": compare + recommend}.items():
        _row(f"{name}, 43 pairs x 500 tasks", took, against, f"{took / baseline:.1f}x", "under 3x", took < 3 * baseline)


def main() -> None:
    print("\n| Work | Median | Against | Ratio | Target |\n|---|---|---|---|---|")
    with bench(1) as b:
        loading(b)
        if PUBLIC.exists():
            concluding(b)
        else:
            print("| `eval compare` and `eval recommend` | | | | not run: the public results are absent |")


if __name__ == "__main__":
    main()
