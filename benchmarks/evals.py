"""Importing results, against Inspect's `samples_df`; concluding from them, against importing pandas; and promoting."""

import csv
import os
import random
import statistics
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import bobsled
from benchmarks.harness import BOBSLED, Bench, bench, medians, milliseconds, row, table, verdict
from bobsled.contracts.evals import EvalResult
from bobsled.engine.evals.results import record_results
from bobsled.engine.store import Store
from bobsled.project.prompts import instructions_digest
from bobsled.project.snapshot import snapshot_of_working_copy

ROOT = Path(__file__).parents[1]
INSPECT = ROOT / ".tools/inspect"
PUBLIC = Path(os.environ.get("BOBSLED_PUBLIC_DATA") or ROOT.parent / "shared/data") / "swe-bench-verified-pairs.csv"
SAMPLES = (100, 10_000)
SIZES = ((4, 50), (43, 500))
"""Pairs and tasks. The second is the size of the public results."""
_SAMPLES_DF = """
import sys, time, pandas
from inspect_ai.analysis import samples_df
for _ in range(int(sys.argv[3])):
    start = time.perf_counter()
    assert len(samples_df(sys.argv[1], quiet=True)) == int(sys.argv[2])
    print(time.perf_counter() - start)
"""
_names = (f"suite{number}" for number in count())


def write_results(path: Path, pairs: int, tasks: int) -> Path:
    """Dearer models resolve more, and all find the same tasks hard."""
    difficulties = [random.random() for _ in range(tasks)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("runner", "model", "task", "resolved", "cost_usd"))
        for pair in range(pairs):
            skill = 0.5 + 0.4 * pair / pairs
            for task, difficulty in enumerate(difficulties):
                resolved, cost = random.gauss(difficulty, 0.15) < skill, skill**4 * random.uniform(0.5, 3)
                writer.writerow(("instant", f"model-{pair}", f"task-{task}", int(resolved), round(cost, 4)))
    return path


def _log(b: Bench, samples: int) -> str:
    folder = INSPECT / f"logs-{samples}"
    if not (done := folder / "written").exists():
        print(f"Inspect is writing a log of {samples:,} samples, once. Thousands take minutes.", file=sys.stderr)
        for unfinished in folder.glob("eval/*.eval"):
            unfinished.unlink()
        script = ROOT / "tests/analysis/inspect_logs.py"
        b.run(str(INSPECT / "bin/python"), str(script), str(folder), str(samples), "1", "eval")
        done.touch()
    return str(folder / "eval")


def loading(b: Bench, samples: int) -> None:
    log, bob = _log(b, samples), bobsled.connect(b.home)
    samples_df = partial(b.run, str(INSPECT / "bin/python"), "-c", _SAMPLES_DF, log, str(samples))

    def report(name: str, ours: float, theirs: float, target: int) -> None:
        outcome = verdict(f"{target}x", theirs >= target * ours)
        row(f"{name}, {samples:,}", milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.1f}x", outcome)

    def by_command() -> None:
        assert b.bob("eval", "import", log, "--suite", next(_names))["rows"] == samples

    report("`eval import`, as whole processes", *medians(3, by_command, partial(samples_df, "1")), 2)
    theirs = statistics.median(map(float, samples_df("3").split()))
    suite = bob.evals.import_results(log, next(_names))["suite"]
    importing, reading = medians(
        3, lambda: bob.evals.import_results(log, next(_names)), lambda: bob.evals.results(suite)
    )
    report("`import_results()`, in a running Python", importing, theirs, 2)
    report("`results()`, already imported", reading, theirs, 10 if samples >= 10_000 else 2)


def concluding(b: Bench, title: str, file: Path) -> None:
    suite, evals = b.bob("eval", "import", str(file), "--suite", next(_names))["suite"], bobsled.connect(b.home).evals

    def run(*argv: str) -> None:
        # Outside the repository, so that no independence rule shortens the list of pairs.
        subprocess.run(argv, cwd=b.repo.parent, env=b.env, check=True, capture_output=True)

    commands = {name: partial(run, BOBSLED, "eval", name, suite) for name in ("compare", "recommend", "report")}
    works = {
        "`eval import`": lambda: run(BOBSLED, "eval", "import", str(file), "--suite", next(_names)),
        **{f"`eval {name}`": command for name, command in commands.items()},
        "`import_results()`": lambda: evals.import_results(file, next(_names)),
        **{f"`{name}()`": partial(getattr(evals, name), suite) for name in commands},
    }
    peer, *times = medians(3, partial(run, sys.executable, "-c", "import pandas, scipy.stats"), *works.values())
    for name, took in zip(works, times, strict=True):
        outcome = verdict("2x", peer >= 2 * took) if name in ("`eval compare`", "`eval recommend`") else ""
        row(f"{name}, {title}", milliseconds(took), milliseconds(peer), f"{peer / took:.1f}x", outcome)


def promoting(b: Bench, tasks: int) -> None:
    """The results are made up, and recorded as live ones, so that the promotion is not refused."""
    repository, suite = b.bob("repo", "list")["repositories"][0]["id"], next(_names)
    shared = {"suite": suite, "source": "run", "runner": "instant", "repository_id": repository}
    shared |= {"prompt_digest": instructions_digest("build", snapshot_of_working_copy(b.repo))}
    outcomes = [random.random() < 0.8 for _ in range(tasks)]
    results = (
        EvalResult(**shared, id=f"{model}{n}", model=model, requested_model=model, task=str(n), resolved=resolved)
        for model in ("none", "other")
        for n, resolved in enumerate(outcomes)
    )
    b.bob("stop")
    record_results(store := Store(b.home), suite, results)
    store.save()
    store.ledger.close()

    def promote() -> None:
        b.bob("wait", b.bob("eval", "promote", suite, "--pair", "instant/other")["id"])

    b.compare(f"`eval promote` and `wait`, 2 pairs x {tasks:,} tasks", promote, 3)


def main() -> None:
    with bench(1) as b:
        table("An Inspect log, by its samples", "Work", "Median", "Inspect's `samples_df`", "Faster by", "Target")
        for samples in SAMPLES:
            loading(b, samples)
        table("A table of results", "Work", "Median", "Only importing pandas and scipy.stats", "Faster by", "Target")
        for pairs, tasks in SIZES:
            concluding(b, f"{pairs} pairs x {tasks} tasks", write_results(b.repo.parent / "results.csv", pairs, tasks))
        if PUBLIC.exists():
            concluding(b, "the public results", PUBLIC)
        table("Promoting", "Work", "Median", "Times `python -c pass`", "Target")
        for tasks in (100, 5000):
            promoting(b, tasks)


if __name__ == "__main__":
    main()
