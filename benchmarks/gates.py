"""What each decision and each way of steering a change costs at the command line, with an instant, simulated agent."""

import json
import secrets
from collections.abc import Callable

from benchmarks.harness import CONFIG, Bench, bench
from bobsled.client.transport import Client
from tests.support.world import tools_in

_REPEATS = 3
_CHECKS = CONFIG["checks"] | {"doomed": {"run": ["sh", "-c", "exit 1"], "paths": ["doomed/**"]}}


class Day:
    """Brings changes to the point at which a command applies. None of this is timed."""

    def __init__(self, b: Bench) -> None:
        self.b, self.client = b, Client(b.home, guest=True)

    def commit(self, name: str = "", text: str = "") -> str:
        (file := self.b.repo / (name or f"src/{secrets.token_hex(4)}.txt")).parent.mkdir(exist_ok=True)
        file.write_text(text or secrets.token_hex(100))
        self.b.run("git", "add", str(file))
        self.b.run("git", "commit", "-qm", "By hand")
        return self.b.run("git", "rev-parse", "HEAD").decode().strip()

    def branch(self, folder: str = "src") -> str:
        self.b.run("git", "switch", "-qc", name := f"work-{secrets.token_hex(4)}")
        self.commit(f"{folder}/{name}.txt")
        self.b.run("git", "switch", "-q", "main")
        return name

    def settled(self, change: dict, expected: str) -> dict:
        """`expected` is a gate, the reason for a block, or an end."""
        while not _place(change):
            change = self.client.call("watch", id=change["id"], after=change["revision"], seconds=5)
        assert _place(change) == expected, f"{change['state']} {change['blocked']}"
        return change

    def change(self, expected: str, **options: object) -> dict:
        made = self.client.call("new", repo=self.b.repo, env={"PATH": self.b.env["PATH"]}, title="A change", **options)
        return self.settled(made, expected)

    def time[T](self, name: str, make: Callable[[], T], command: Callable[[T], list[str]], until: str = "") -> None:
        """Time a command on a fresh subject each time, and with `until`, the work that it starts."""
        subjects = [make() for _ in range(_REPEATS + 1)]

        def work() -> None:
            result = self.b.bob(*command(subjects.pop()))
            if until:
                self.settled(result, until)

        self.b.compare(name, work, _REPEATS)

    def repeat(self, name: str, change: dict, command: Callable[[dict], list[str]]) -> None:
        """Time a command after which the change comes back to where it was."""

        def work() -> None:
            change.update(self.settled(self.b.bob(*command(change)), _place(change)))

        self.b.compare(name, work, _REPEATS)


def _place(change: dict) -> str | None:
    if change["blocked"]:
        return change["blocked"]["reason"]
    if change["gate"] and not change["queued"]:
        return change["gate"]["name"]
    return change["state"] if change["state"] in ("completed", "failed", "cancelled") else None


def _at_gate(verb: str, *options: str) -> Callable[[dict], list[str]]:
    return lambda change: [verb, change["id"], "--digest", change["gate"]["digest"], *options]


def _on(verb: str, *options: str) -> Callable[[dict], list[str]]:
    return lambda change: [verb, change["id"], *options]


def before_building(day: Day) -> None:
    def drafted() -> dict:
        return day.change("intent")

    def edit(change: dict) -> list[str]:
        (file := day.b.repo.with_name("intent.md")).write_text(secrets.token_hex(1000))
        return ["edit", change["id"], "intent", "--file", str(file)]

    first = drafted()
    day.repeat("`rework`, until the gate reopens", first, _at_gate("rework", "--comment", "Again."))
    day.repeat("`edit`", first, edit)
    day.time("`new --after`", lambda: first, lambda change: ["new", "Later", "--after", change["id"]])
    day.time("`reject`", drafted, _at_gate("reject", "--reason", "No."), until="cancelled")
    day.time("`cancel`", drafted, _on("cancel"), until="cancelled")
    day.time("`checkout`", drafted, _on("checkout"))


def when_blocked(day: Day) -> None:
    def failing() -> dict:
        return day.change("target_broken", branch=day.branch("doomed"), author="person")

    def unreviewed() -> dict:
        return day.change("independence", branch=day.branch(), risk="high")

    day.repeat("`resume`, until the checks have run again", failing(), _on("resume"))
    day.time("`waive`, until the pr gate", failing, _on("waive", "doomed", "--reason", "Known."), until="pr")
    day.time("`review`", unreviewed, _on("review", "--verdict", "approve", "--summary", "Read."), until="pr")


def at_the_pr_gate(day: Day) -> None:
    def verified() -> dict:
        return day.change("pr", branch=day.branch(), author="person")

    day.time("`new --branch`, until the pr gate", day.branch, lambda name: ["new", "Mine", "--branch", name], "pr")
    day.repeat("`verify`, until the gate reopens", change := verified(), _on("verify"))
    day.time("`evidence -o`", lambda: change, _on("evidence", "-o", str(day.b.repo.with_name("dossier.html"))))
    # The first, which is not timed, moves the target under the others.
    day.time("`approve --queue` on a moved target, until landed", verified, _at_gate("approve", "--queue"), "completed")
    day.time("`repo adopt`", day.commit, lambda commit: ["repo", "adopt", commit, "--reason", "An emergency."])


def signing(day: Day) -> None:
    b, key = day.b, day.b.repo.with_name("key")
    day.time("`approve`, of an intent", lambda: day.change("intent"), _at_gate("approve"))
    tools_in(b.repo.with_name("bin"), "ssh-keygen")
    b.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
    email = b.run("git", "config", "user.email").decode().strip()
    day.commit(".bobsled/allowed_signers", f"{email} {key.with_suffix('.pub').read_text()}")
    b.bob("repo", "trust")
    day.time("The same, signed", lambda: day.change("intent"), _at_gate("approve", "--key", str(key)))


def main() -> None:
    for files in (20, 5000):
        print(f"\nDecisions and steering: {files:,} files\n")
        print("| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        with bench(files) as b:
            day = Day(b)
            day.commit(".bobsled/config.yaml", json.dumps(CONFIG | {"checks": _CHECKS}))
            b.bob("repo", "trust")
            for part in (before_building, when_blocked, at_the_pr_gate, signing):
                part(day)
