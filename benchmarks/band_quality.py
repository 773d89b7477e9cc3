"""How well a rule finds labelled anomalies: `python -m benchmarks.band_quality WINDOWS.json FOLDER`.

The labels are the Numenta Anomaly Benchmark's: for each file under FOLDER, a list of [start, end].
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bobsled.analysis.bands.evaluation import Evaluation, evaluate
from bobsled.contracts.bands import RULES, Band
from bobsled.monitoring.series_file import read_points


class Score(NamedTuple):
    windows: int
    found: int
    """Windows inside which an incident opens."""
    false: int
    """Incidents that open outside every window."""
    open_share: float
    """Of the time outside the windows and after the baseline, cool-down included."""


def score(result: Evaluation, windows: list[list[str]]) -> Score:
    spans = np.array(windows, "datetime64[us]").astype(np.int64).reshape(-1, 2)
    low, high, last = spans[:, 0], spans[:, 1], result.times[-1]
    start, end = result.breaches.start[:, None], np.minimum(result.breaches.end, last)[:, None]
    inside = (low <= start) & (start <= high)

    def normal_time(start, end):
        return np.sum(end - start) - np.clip(np.minimum(end, high) - np.maximum(start, low), 0, None).sum()

    share = normal_time(start, end) / normal_time(result.times[result.band.points_to_learn], last)
    return Score(len(spans), int(inside.any(axis=0).sum()), int((~inside.any(axis=1)).sum()), float(share))


def summary(scores: Iterable[Score]) -> str:
    windows, found, false, shares = zip(*scores, strict=True)
    within = f"{sum(share <= 0.05 for share in shares)} of {len(shares)}"
    return f"{sum(found)} of {sum(windows)} | {sum(false)} | {max(shares):.1%} | {within}"


def report(labels: Path, folder: Path) -> None:
    labelled = json.loads(labels.read_text()).items()
    series = [(read_points(folder / name), windows) for name, windows in labelled if (folder / name).exists()]
    settings = [{}, *({"margin": margin} for margin in (0.2, 0.25, 0.3, 0.5, 0.6, 0.7, 0.8)), {"baseline": 604}]
    settings += [{"rule": rule, "baseline": 604} for rule in RULES if rule not in ("default", "fixed")]
    print("| Setting | Windows found | False incidents | Most time open | Series within 5% |\n|---|---|---|---|---|")
    for setting in settings:
        band = Band(metric="value", **setting)
        print(f"| {setting or 'defaults'} | {summary(score(evaluate(*points, band), w) for points, w in series)} |")


if __name__ == "__main__":
    report(*map(Path, sys.argv[1:]))
