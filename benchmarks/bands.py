"""`bands replay` on a million points, against a Python process that only reads the file with DuckDB."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import BOBSLED, seconds

POINTS, TARGET = 1_000_000, 4
READ = "import duckdb, sys; duckdb.execute(f\"CREATE TABLE points AS FROM read_csv('{sys.argv[1]}')\")"
RULES = ("default", "fixed --set max=150", "3sigma", "western-electric", "ewma", "cusum")


def write_series(path: Path) -> None:
    """A point a minute: skewed noise on a daily cycle, which the classic rules signal on very often."""
    minutes = np.arange(POINTS)
    values = 50 * (1 + 0.3 * np.sin(2 * np.pi * minutes / 1440)) * np.random.default_rng(0).lognormal(0, 0.25, POINTS)
    times = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + 60 * minutes)
    rows = (f"{at.replace('T', ' ')},{value:.3f}\n" for at, value in zip(times.tolist(), values.tolist(), strict=True))
    path.write_text("timestamp,value\n" + "".join(rows))


def main(repeats: int = 5) -> None:
    print(
        f"\n{POINTS:,} points\n\n| `bands replay --json --rule` | Signals | Median | DuckDB's read | Ratio | Target |"
    )
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_series(path := Path(folder, "series.csv"))
        output = Path(folder, "output")

        def timed(*argv: str) -> float:
            with output.open("wb") as file:
                return seconds(lambda: subprocess.run(argv, cwd=folder, stdout=file, check=True))

        for rule in (*RULES, "default --plot plot.html"):
            replay = (BOBSLED, "bands", "replay", str(path), "--json", "--rule", *rule.split())
            pairs = [(timed(sys.executable, "-c", READ, str(path)), timed(*replay)) for _ in range(repeats)]
            read, took = (statistics.median(column) for column in zip(*pairs, strict=True))
            signals = output.read_bytes().count(b'"at"')
            verdict = f"{TARGET}x: {'met' if took / read <= TARGET else 'MISSED'}"
            times = f"{took * 1000:,.0f} ms | {read * 1000:,.0f} ms | {took / read:.1f}x"
            print(f"| `{rule}` | {signals:,} | {times} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
