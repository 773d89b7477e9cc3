"""The ledger that a notebook reads: yours, or a temporary one with simulated results."""

import atexit
import json
import random
import shutil
import tempfile
from pathlib import Path

import bobsled
from bobsled.client.transport import Client
from bobsled.demo.sample import TITLE, add_more_changes, make_sample

TASKS = 160
# A model, the hardest task that it usually resolves, and its cost per task.
BUILDERS = [("small", 0.55, 0.08), ("medium", 0.74, 0.35), ("wordy", 0.70, 0.90), ("large", 0.88, 1.40)]
PROMPTS = [("current", 0.74, 0.35), ("terse", 0.58, 0.25), ("with-examples", 0.76, 0.42)]
# A model, its recall, its rate of false alarms, and its cost per review.
REVIEWERS = [("lenient", 0.45, 0.04, 0.05), ("careful", 0.82, 0.10, 0.20), ("anxious", 0.93, 0.55, 0.12)]
_homes = []


def _builds(draw, settings, name):
    for task in range(TASKS):
        difficulty = draw.random()
        for value, skill, cost in settings:
            resolved = difficulty + (draw.random() - 0.5) * 0.5 < skill
            passed = resolved or draw.random() < 0.06
            outcome = {"resolved": resolved, "checks_passed": passed, "seconds": 40 + 200 * cost * difficulty}
            yield {"model": "medium", name: value, "task": task, "cost_usd": cost * (0.5 + difficulty), **outcome}


def _reviews(draw):
    for task in range(TASKS):
        has_bug = task % 2 == 0
        for model, recall, false_alarms, cost in REVIEWERS:
            right = draw.random() < (recall if has_bug else 1 - false_alarms)
            outcome = {"resolved": right, "has_bug": has_bug, "cost_usd": cost}
            yield {"model": model, "task": task, "role": "routine_review", **outcome}


def _temporary_home():
    _homes.append(Path(tempfile.mkdtemp(prefix="bobsled-notebook-")).resolve())
    return _homes[-1]


def suite(name, otherwise):
    """A connection and a suite: yours if you name one, or else seeded `builds`, `prompts` or `reviews`."""
    if name:
        return bobsled.connect(), name
    draw, home = random.Random(1), _temporary_home()
    rows = {"builds": _builds(draw, BUILDERS, "model"), "prompts": _builds(draw, PROMPTS, "prompt")}
    labelled = (
        row | {"runner": "sample", "simulated": True} for row in (rows | {"reviews": _reviews(draw)})[otherwise]
    )
    (home / "sample.jsonl").write_text("\n".join(map(json.dumps, labelled)))
    bob = bobsled.connect(home)
    bob.evals.import_results(home / "sample.jsonl", otherwise)
    print(f"SIMULATED: {TASKS} made-up tasks. No model was called. Set SUITE to read your own results.")
    return bob, otherwise


def repository(path):
    """A connection and a repository's path: yours if you name one, or else the demo's, after some changes."""
    if path:
        bob, repo = bobsled.connect(), str(Path(path).expanduser().resolve())
        if repo not in (known := sorted(set(bob.sql("select path from repositories")["path"]))):
            raise ValueError(f"{repo} is not in the ledger. Set REPO to one of: {', '.join(known) or 'none yet'}.")
        return bob, repo
    client = Client(_temporary_home())
    sample = make_sample(client.home)
    client.work("repo_add", repo=sample.path, trust=True)
    change = client.work("new", repo=sample.path, title=TITLE)
    while gate := client.wait(change["id"])["gate"]:
        client.work("approve", id=change["id"], digest=gate["digest"])
    add_more_changes(client, sample)
    print("SIMULATED: the demo's scripted agent, with a script approving. Set REPO to audit your own ledger.")
    return bobsled.connect(client.home), str(sample.path)


@atexit.register
def close():
    """Stop and remove the temporary ledger, if there is one. Yours is left alone."""
    while _homes:
        Client(home := _homes.pop()).stop()
        shutil.rmtree(home, ignore_errors=True)
