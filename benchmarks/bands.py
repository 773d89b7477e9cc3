"""`bands replay`, against the same rules in pandas, and against a process that only reads the file with DuckDB."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import BOBSLED, medians, milliseconds, row, table, verdict

SIZES, TARGET = (4_000, 1_000_000), 4
READ = "import duckdb, sys; duckdb.execute(f\"CREATE TABLE points AS FROM read_csv('{sys.argv[1]}')\")"
# Each rule's options, and its signals in pandas. `z` is in sigmas from the center.
RULES = {
    "default": None,
    "default --plot plot.html": None,
    "fixed --set max=150": "x > 150",
    "3sigma": "z.abs() > 3",
    "western-electric": "(z.abs() > 3) | runs(z) | runs(-z)",
    "ewma": "pd.concat([pd.Series({-1: 0.0}), z[100:]]).ewm(alpha=0.2, adjust=False).mean()[1:].abs() > 1",
    "cusum": "(height(z[100:]) > 5) | (height(-z[100:]) > 5)",
}
# It prints the signals only: no tiers and no incidents.
_PANDAS = """
import sys, pandas as pd
points = pd.read_csv(sys.argv[1], engine="pyarrow", parse_dates=["timestamp"]).rename(columns={"timestamp": "at"})
x = points["value"]
z = (x - x[:100].mean()) / (x[:100].diff().abs().mean() / 1.128)
def runs(z):
    a, b, c = ((z > s) & ((z > s).rolling(n, 1).sum() >= k) for k, n, s in ((2, 3, 2), (4, 5, 1), (8, 8, 0)))
    return a | b | c
def height(z):
    walk = (z - 0.5).cumsum()
    return walk - walk.cummin().clip(upper=0)
signals = (RULE).loc[0 if sys.argv[2] == "fixed" else 100:]
points.loc[signals.index[signals]].to_json(sys.stdout, orient="records", date_format="iso")
"""


def write_series(path: Path, points: int) -> None:
    """A point a minute: skewed noise on a daily cycle, which the classic rules signal on very often."""
    minutes = np.arange(points)
    values = 50 * (1 + 0.3 * np.sin(2 * np.pi * minutes / 1440)) * np.random.default_rng().lognormal(0, 0.25, points)
    times = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + 60 * minutes)
    rows = (f"{at.replace('T', ' ')},{value:.3f}\n" for at, value in zip(times.tolist(), values.tolist(), strict=True))
    path.write_text("timestamp,value\n" + "".join(rows))


def _replay(file: Path, rule: str, repeats: int) -> None:
    def run(output: str, *argv: str) -> None:
        with file.with_name(output).open("wb") as out:
            subprocess.run(argv, cwd=file.parent, stdout=out, check=True)

    def signals(output: str) -> int:
        return file.with_name(output).read_bytes().count(b'"at"')

    works = [
        partial(run, "ours", BOBSLED, "bands", "replay", str(file), "--json", "--rule", *rule.split()),
        partial(run, "read", sys.executable, "-c", READ, str(file)),
    ]
    if expression := RULES[rule]:
        script = _PANDAS.replace("RULE", expression)
        works.append(partial(run, "theirs", sys.executable, "-c", script, str(file), rule.split()[0]))
    took, read, *theirs = medians(repeats, *works)
    against = ["", ""]
    for peer in theirs:
        assert signals("ours") == signals("theirs"), f"pandas finds other signals under {rule}"
        against = [f"{peer / took:.1f}x", verdict("2x", peer >= 2 * took)]
    reading = f"{took / read:.1f}x", verdict(f"{TARGET}x", took <= TARGET * read)
    row(f"`{rule}`", f"{signals('ours'):,}", milliseconds(took), *reading, *against)


def main(repeats: int = 2) -> None:
    columns = ("Rule", "Signals", "Median", "Times DuckDB's read", "Target", "Faster than pandas by", "Target")
    with tempfile.TemporaryDirectory() as folder:
        for points in SIZES:
            table(f"`bands replay --json`, {points:,} points", *columns)
            write_series(file := Path(folder, "series.csv"), points)
            for rule in RULES:
                _replay(file, rule, repeats)


if __name__ == "__main__":
    main()
