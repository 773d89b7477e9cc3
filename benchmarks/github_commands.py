"""The commands that ask or change something on GitHub, against as many bare `gh api` calls to the simulated one."""

import itertools
import random
import statistics
from collections.abc import Callable

from benchmarks.github import one_call, simulated_team
from benchmarks.harness import seconds
from tests.support.github.fake import FakeGitHub
from tests.support.world import World

SIZES, REPEATS = (1, 10), 3


def _row(fake: FakeGitHub, name: str, work: Callable[[], object]) -> None:
    runs = []
    for _ in range(REPEATS):
        asked = len(fake.requests)
        runs.append((seconds(work), len(fake.requests) - asked, one_call(fake)))
    took, requests, call = (statistics.median(column) for column in zip(*runs, strict=True))
    floor = f"{took / call / requests:.1f}x" if requests else ""
    print(f"| {name} | {took * 1000:,.0f} ms | {requests:g} | {took / call:.1f}x | {floor} |", flush=True)


def _measure(world: World, fake: FakeGitHub, landed: str, size: int) -> None:
    for ruleset in range(1, size + 1):
        fake.protect(ruleset=ruleset)
    _row(fake, f"`github preflight`, rulesets: {size}", lambda: world.bob("github", "preflight"))
    _row(fake, f"`grant push merge release`, rulesets: {size}", lambda: world.bob("grant", "push", "merge", "release"))

    assets = [world.root / f"asset-{number}.bin" for number in range(size)]
    for asset in assets:
        asset.write_bytes(random.randbytes(1 << 20))
    options, tags = [f"--asset={asset}" for asset in assets], (f"v{size}.{n}" for n in itertools.count())
    _row(fake, f"`release`, 1 MB assets: {size}", lambda: world.bob("release", landed, "--tag", next(tags), *options))
    journal = world.bob("effects", "list", "--all")["effects"]
    _row(fake, f"`effects list --all`, effects: {len(journal)}", lambda: world.bob("effects", "list", "--all"))
    _row(fake, f"`effects reconcile`, effects: {len(journal)}", lambda: world.bob("effects", "reconcile"))

    def from_issue() -> None:
        issue = fake.open_issue("A benchmark issue", random.randbytes(1000 * size).hex(" ", 4))
        world.wait(world.bob("new", "--issue", issue))

    # Without a grant to push, no comment on the issue goes on in the background of the next timing.
    world.bob("grant", "--revoke", "push")
    _row(fake, f"`new --issue`, {2 * size} kB, to its first gate", from_issue)


def main() -> None:
    with simulated_team() as team:
        try:
            landed = team.protected().land(team.bring())["id"]
        finally:
            # From here on the data folder belongs to a control plane, as it does for a user.
            team.engine.close()
        print("\n| On a simulated GitHub | Median | Requests | Times one `gh api` | Times as many `gh api` |")
        print("|---|---|---|---|---|")
        team.world.bob("status")
        for size in SIZES:
            _measure(team.world, team.fake, landed, size)
