"""What `init`, `interview`, `doctor` and `scaffold` cost, on a small repository and on a large monorepo."""

import json
import shutil

from benchmarks.harness import BOBSLED, Bench, bench
from tests.support.world import tools_in

PROJECT = {
    "web/package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "web/package-lock.json": "{}",
    "api/pyproject.toml": '[project]\nname = "api"\n',
    "api/tests/test_api.py": "def test_api(): ...\n",
}
ANSWERS = ("--answer", "runners=mine=true", "--answer", "builder=mine/none", "--defaults")


def measure(b: Bench, projects: int) -> None:
    for number in range(projects // 2):
        for name, text in PROJECT.items():
            (file := b.repo / f"part-{number}" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    b.run("git", "add", "--all")
    tools_in(b.repo.parent / "bin", "npm python3")
    names = (f"feature{number}" for number in range(100))

    def first_init() -> None:
        shutil.rmtree(b.repo / ".bobsled")
        assert len(b.bob("init")["projects"]) == projects

    b.compare("`init`", first_init, 3)
    b.compare("`interview`, every question", lambda: b.bob("interview", *ANSWERS), 3)
    b.compare("`doctor`", lambda: b.run(BOBSLED, "doctor"), 3)
    b.compare("`scaffold`", lambda: b.bob("scaffold", next(names), "--repo", "part-0/api"), 3)


def main() -> None:
    for files, projects in ((20, 2), (20_000, 40)):
        print(f"\n{files:,} files, {projects} projects, no agent CLI to probe\n")
        print("| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        with bench(files) as b:
            measure(b, projects)
