"""Input past each limit, or made to be slow: `python -m tests.files.oversized FOLDER` tries it under a memory cap."""

import json
import os
import resource
import sys
import time
import zipfile
from pathlib import Path

import pyarrow.parquet

from bobsled import limits
from bobsled.contracts.outputs import parse_output
from bobsled.environments.logs import Log
from bobsled.environments.redaction import Redactor
from bobsled.errors import BobsledError
from bobsled.evals.importing.results import read_results
from bobsled.evals.written import read_suite
from bobsled.git import diffs
from bobsled.git.command import run_git, text_of
from bobsled.git.mirror import Mirror
from bobsled.monitoring.series_file import read_points
from bobsled.project.config_file import ConfigFile
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import Snapshot, snapshot_at, snapshot_of_working_copy
from bobsled.records.artifacts import tasks_block
from bobsled.runners.answers import object_in
from tests.files.streams import SUCCEEDING, printed, result_of
from tests.files.sweeps import SOAK
from tests.support.fake_agent import PLAN

MEMORY_CAP = 800 * limits.MB
MB = limits.MB
_HEADER = "runner,model,task,resolved\n"


def saved(content, name="file", size=None):
    """With `size`, the rest is a hole, which takes no disk."""
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(content)
        file.truncate(size)
    return path


def config(text):
    return ConfigFile(text.encode()).load({})


def policy(text):
    return Snapshot({".bobsled/policies/a.md": text.encode()}, "target").policies["a"].rule


def results(path):
    return read_results(path, "s")


def committed(name, content, size=None):
    """A mirror, and the commits before and after a file was added."""
    folder = Path(f"repository-{time.monotonic_ns()}").absolute()
    saved(content, folder / name, size)
    for command in ("init -q", "commit -q --allow-empty -m a", "-c core.compression=1 add .", "commit -qm b"):
        run_git(folder, *command.split(), user_config=True)
    return Mirror(folder / ".git", folder), *text_of(run_git(folder, "rev-parse", "HEAD~", "HEAD")).split()


def zip_bomb():
    with (
        zipfile.ZipFile("bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
        bomb.open("header.json", "w") as file,
    ):
        for _ in range(limits.LARGEST_TABLE // MB + 1):
            file.write(b" " * MB)
    return Path("bomb")


def parquet(rows, task):
    def repeated(text):
        return pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, rows), [text])

    table = pyarrow.table({name: repeated(task if name == "task" else "1") for name in _HEADER.strip().split(",")})
    pyarrow.parquet.write_table(table, "parquet", store_schema=False)
    return Path("parquet")


def answer_after(chunks):
    return result_of("command", (*chunks, b"\n", printed(SUCCEEDING["command"]))).output["verdict"]


def endless_log():
    with Log(Path("log"), Redactor({}, b""), MB) as log:
        for _ in range(1000):
            log.write(b"x" * MB)
    return Path("log").read_text().split("\n")[1]


_LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))
_TOO_MANY_TASKS = [PLAN | {"id": f"t{number}"} for number in range(limits.MOST_TASKS + 1)]

# What to try, and what its error or its result must say.
CASES = {
    "aliases of aliases": (lambda: config(_LAUGHS), "too large"),
    "aliases of a long text": (lambda: config(f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]"), "too large"),
    "deep YAML": (lambda: config("[" * MB), "too large"),
    "a huge suite": (lambda: read_suite(saved("", size=50_000 * MB)), "over 4 MB"),
    "a huge policy": (
        lambda: load_policy(snapshot_of_working_copy(saved("", ".bobsled/policies/a.md", 50_000 * MB).parents[2]), {}),
        "a.md is over 4 MB",
    ),
    "a huge committed config": (
        lambda: load_policy(snapshot_at(*committed(".bobsled/config.yaml", "", 5 * MB)[::2]), {}),
        "config.yaml is over 4 MB",
    ),
    "a policy of blank lines": (lambda: policy("x\n---" + "\n" * MB), "None"),
    "a plan of open fences": (lambda: tasks_block("```yaml tasks\n" * 70_000), "no end"),
    "a huge draft": (lambda: parse_output("document", {"markdown": "é" * MB}), "over 1,000,000 bytes"),
    "too many tasks": (lambda: parse_output("plan", {"markdown": "x", "tasks": _TOO_MANY_TASKS}), "at most 200"),
    "an answer of backticks": (lambda: object_in("`" * MB + "x"), "None"),
    "an endless line": (lambda: answer_after([b"x" * MB] * 1000), "approve"),
    "a deep event": (lambda: answer_after([b'{"a":' * 200_000]), "approve"),
    "an endless log": (endless_log, "998000000 bytes of output are left out"),
    "a huge table": (lambda: results(saved(_HEADER, size=50_000 * MB)), "over 128 MB"),
    "too many results": (lambda: results(saved(_HEADER + "a,m,t,1\n" * 500_001)), "over 500,000 rows"),
    "too many objects": (lambda: results(saved("[" + "{}," * 10 * MB + "{}]")), "objects"),
    "too many rows of Parquet": (lambda: results(parquet(500_001, "t")), "over 500,000 rows"),
    "a wide row": (lambda: results(saved(_HEADER + "," * 2 * MB)), "line 2: it is over 1 MB"),
    "too many cells": (lambda: results(saved(_HEADER + f"{',' * 999}\n" * 21_000)), "over 20,000,000 cells"),
    "deep results": (lambda: results(saved('{"a":' * 200_000)), "nested too deeply"),
    "a huge series": (lambda: read_points(saved("time,value\n", size=50_000 * MB)), "over 1,000 MB"),
    "too many untidy points": (lambda: read_points(saved("time;value\n" + "1;1\n" * 2_000_001)), "over 2,000,000 rows"),
    "a time of spaces": (lambda: read_points(saved(json.dumps({"t": f"1{' ' * MB}1", "v": 1}))), "not a time"),
}
COSTLY = {
    "many YAML values": (lambda: config("[" + "a," * MB + "]"), "too large"),
    "an endless table": (lambda: results(Path("/dev/zero")), "over 128 MB"),
    "an archive that unpacks large": (lambda: results(zip_bomb()), "over 128 MB"),
    "Parquet that unpacks large": (lambda: results(parquet(100_000, "t" * 100_000)), "unpacked, is over 128 MB"),
    "a huge diff": (lambda: diffs.patch(*committed("data", f"{'x' * 999}\n" * 51_000)), "over 50 MB"),
    "a huge changed file": (lambda: diffs.binary_paths(*committed("data", "", 251 * MB)), "The largest is data"),
    "a large binary file": (lambda: diffs.binary_paths(*committed("data", "\0\1" * 45 * MB)), "('data',)"),
}
CHOSEN = CASES | COSTLY if SOAK else CASES


def outcome(attempt):
    try:
        return str(attempt())
    except (BobsledError, ValueError) as error:
        return str(error)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    for name, (attempt, _) in CHOSEN.items():
        # Processor time, which a busy machine does not stretch. A hang ends the process.
        started = time.process_time()
        resource.setrlimit(resource.RLIMIT_CPU, (int(started) + 15, resource.RLIM_INFINITY))
        print(json.dumps([name, outcome(attempt)[:500], round(time.process_time() - started, 2)]), flush=True)
