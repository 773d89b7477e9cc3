"""A whole change and one poll on the simulated GitHub, as multiples of one `gh api` call to it."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.harness import seconds
from tests.support.github.fake import FakeGitHub
from tests.support.github.team import Team
from tests.support.world import World

_CALL = ("gh", "api", "--header=X-GitHub-Api-Version: 2022-11-28", "user")


def one_call(fake: FakeGitHub) -> float:
    call = partial(subprocess.run, _CALL, env=fake.variables, check=True, capture_output=True)
    return statistics.median(seconds(call) for _ in range(3))


@contextmanager
def simulated_team() -> Iterator[Team]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, mock.patch.dict(os.environ, HOME=folder):
        root = Path(folder)
        (root / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        with FakeGitHub(root) as fake, closing(World(root)) as world:
            yield Team(world, fake)


def _measure(team: Team) -> None:
    fake = team.protected().fake

    def report(name: str, work: Callable[[], object], repeats: int) -> None:
        runs = []
        for _ in range(repeats):
            asked = len(fake.requests)
            runs.append((seconds(work), len(fake.requests) - asked, one_call(fake)))
        took, requests, call = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"| {name} | {took * 1000:,.0f} ms | {requests:g} | {took / call:.1f}x |", flush=True)

    def whole_change() -> None:
        team.world.script(build={"sh": f"echo {next(fake.ids)} > src/greeting.txt"})
        assert team.land(team.build(title="A benchmark change"))["state"] == "completed"

    print("\n| On a simulated GitHub | Median | Requests | Times one `gh api` |\n|---|---|---|---|")
    report("A whole `--quick` change, merged", whole_change, 3)
    team.poll(team.bring({"src/waiting.txt": "x\n"}))
    report("One poll of a waiting pull request", team.poll, 9)


def main() -> None:
    with simulated_team() as team, closing(team.engine):
        _measure(team)
