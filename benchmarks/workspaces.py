"""A whole change on a large repository against `git worktree add`, and set-up with and without kept downloads.

The second part installs real packages from the indexes that this machine is set to.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import bench, seconds
from tests.support.sites import Yard

FILES = 20_000
TARGET = 4
REPEATS = 5
_TOOLS = Path(__file__).parents[1] / ".tools/uv/bin"
_PYTHON = {"requirements.txt": "numpy==2.2.6\nrequests==2.32.3\npytest==8.3.5\n"}
_NODE = {"package.json": json.dumps({"dependencies": {"eslint": "9.20.0", "typescript": "5.7.3"}})}
SETUPS = {
    "pip": (_PYTHON, "pip install --quiet --no-compile --target lib -r requirements.txt"),
    "uv": (_PYTHON, "uv pip install --quiet --python python3 --target lib -r requirements.txt"),
    "npm": (_NODE, "npm install --no-audit --no-fund"),
    "pnpm": (_NODE, "pnpm install"),
}


def large_repository() -> None:
    print(f"\n{FILES:,} files\n\n| Work | Median | Times `git worktree add` | Target |\n|---|---|---|---|")
    with bench(FILES) as b:

        def worktree(number: int) -> float:
            return seconds(lambda: b.run("git", "worktree", "add", "-q", "--detach", f"../worktree-{number}"))

        first = seconds(b.whole_change)
        pairs = [(seconds(b.whole_change), worktree(number)) for number in range(REPEATS)]
        later, baseline = (statistics.median(column) for column in zip(*pairs, strict=True))
        for name, took in (("`git worktree add`", baseline), ("The first change", first)):
            print(f"| {name} | {took * 1000:,.0f} ms | {took / baseline:.1f}x | |")
        for name, took in (("The second change", pairs[0][0]), (f"Changes 2 to {REPEATS + 1}", later)):
            verdict = f"{TARGET}x: {'met' if took / baseline <= TARGET else 'MISSED'}"
            print(f"| {name} | {took * 1000:,.0f} ms | {took / baseline:.1f}x | {verdict} |", flush=True)


def set_up() -> None:
    print("\n| Set-up | Cold, and keeping the downloads | Warm | Kept | Cold / warm |\n|---|---|---|---|---|")
    for tool, (files, command) in SETUPS.items():
        with tempfile.TemporaryDirectory() as root:
            yard = Yard(Path(root))
            yard.path += f"{os.pathsep}{_TOOLS}"
            if not shutil.which(tool, path=yard.path):
                print(f"| {tool} | not installed | | | |")
                continue
            yard.base = yard.commit(files)
            cold = _timed(yard, command)
            yard.commit({"change": ""})
            warm = statistics.median(_timed(yard, command) for _ in range(3))
            kept = sum(file.lstat().st_size for file in yard.data_home.glob("downloads/*/kept/**/*") if file.is_file())
            print(f"| {tool} | {cold:.1f} s | {warm:.1f} s | {kept / 1e6:.0f} MB | {cold / warm:.1f}x |", flush=True)
            yard.runtime.close()


def _timed(yard: Yard, command: str) -> float:
    def work() -> None:
        outcome, log = yard.shell("true", setup=(tuple(command.split()),))
        assert outcome == "passed", log

    return seconds(work)


def main() -> None:
    large_repository()
    set_up()


if __name__ == "__main__":
    {"large": large_repository, "setup": set_up, "": main}["".join(sys.argv[1:])]()
