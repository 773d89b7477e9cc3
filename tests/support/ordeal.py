"""Takes one change to production through whatever befalls its control plane, and counts from outside what was done."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import ClassVar

import duckdb
import psutil

from bobsled.client.transport import Away, Client, is_settled
from bobsled.errors import BobsledError
from bobsled.records.audit import audit
from tests.support.doomed import read_trace
from tests.support.fake_agent import PLAN
from tests.support.releasing import TELL, Witness
from tests.support.world import World, tools_in, until

SOAK = bool(os.environ.get("BOBSLED_SOAK"))
GATES = ["intent", "spec", "plan", "pr", "release"]
ROLES = ("capture_intent", "design_spec", "implementation_plan", "routine_review")
SEED = int(os.environ.get("BOBSLED_SEED", "1"))
_STALLED_SECONDS = 30
_DEALS = 3


class Planes:
    """Starts control planes, one at a time."""

    def __init__(self, folder):
        env = {"PATH": str(tools_in(folder / "path" / "bin")), "HOME": str(folder), "LANG": "C.UTF-8"}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.doomed"],
            cwd=Path(__file__).parents[2],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._ended = None

    def _hear(self):
        return json.loads(self._process.stdout.readline())

    def start(self, **orders):
        """Returns the control plane's own report."""
        print(json.dumps(orders | {"user_home": os.environ["HOME"]}, default=str), file=self._process.stdin, flush=True)
        self.pid = self._hear()["pid"]
        report = self._hear()
        self._ended = report if "ended" in report else None
        return report

    def wait(self):
        """Its exit status."""
        status, self.pid = (self._ended or self._hear())["ended"], None
        return status

    def end(self, how=signal.SIGKILL):
        if self.pid is None:
            return None
        with suppress(ProcessLookupError):
            os.kill(self.pid, how)
        return self.wait()

    def processes(self):
        """The control plane, all that it started, and all that earlier ones left."""
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return found

    def clear(self):
        self.end()
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def close(self):
        self.clear()
        self._process.communicate()


class _Truthful:
    """Production's answers: every runbook succeeds, and `status VERB` says whether one has been heard."""

    def __init__(self, witness):
        self._witness = witness

    def get(self, verb, default):
        return int(self._witness.heard[-1][1] not in self._witness.verbs()) if verb == "status" else default


class Ordeal:
    """`armed` maps points to mishaps. The agents are simulated, and each call of one is told to the witness."""

    succeeds: ClassVar[dict[str, int]] = {}
    """How often an agent does its work, where that is not once."""

    def __init__(self, root, planes, armed=(), tasks=("greet",), home=None, repo="repo", status=True):
        root.mkdir(exist_ok=True)
        self.world, self.planes, self.armed, self.tasks = World(root, repo), planes, dict(armed), tasks
        self.home, self.repo = home or self.world.home, self.world.repo
        self.client, self.witness = Client(self.home, guest=True), Witness()
        self.trace, self.clock, self.log = root / "trace", root / "clock", root / "log"
        self.id, self.approved, self.blocks, self.by_hand = None, [], [], []
        self.clock.touch()
        self.status = status
        self.world.script(**self.rules(f"bash tell.sh {self.witness.port}"))
        self.witness.answers = _Truthful(self.witness)
        runbooks = self.runbooks()
        self.world.commit({"src/greeting.txt": "hi\n", "tell.sh": TELL})
        self.world.configure(
            trust=False,
            environments={"default": {"allow_hosts": runbooks["ship"]["allow_hosts"]}},
            budgets={"max_parallel": 2},
            deploy={"runbook": "ship"},
            runbooks=runbooks,
        )

    def runbook(self, verb, **more):
        status = {"status": [*self.witness.command("status"), verb]} if self.status else {}
        return self.witness.runbook(verb, **status, **more)

    def runbooks(self):
        return {"ship": self.runbook("deploy")}

    def rules(self, tell):
        rules = {role: {"sh": f"{tell} {role}"} for role in ROLES}
        tasks = [PLAN | {"id": task, "owned_paths": [f"src/{task}.txt"]} for task in self.tasks]
        rules["implementation_plan"]["output"] = {"markdown": "The plan.\n", "tasks": tasks}
        return rules | {"build": {"sh": f"echo hello > src/$1.txt; {tell} build-$1"}}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__(*sys.exc_info())
            raise
        return self

    def __exit__(self, kind, error, _):
        self.planes.end()
        self.witness.close()
        if error:
            error.add_note(
                "\n".join(("Struck at:", *self.struck()[-20:], f"Blocks: {self.blocks}", self.log.read_text()))
            )

    def points(self):
        return list(dict.fromkeys(line["point"] for line in read_trace(self.trace) if "point" in line))

    def struck(self):
        return [line["point"] for line in read_trace(self.trace) if line.get("mishap")]

    def start(self):
        while True:
            armed = {point: self.armed[point] for point in self.armed.keys() - set(self.struck())}
            files = {"home": self.home, "repo": self.repo, "trace": self.trace, "clock": self.clock, "log": self.log}
            report = self.planes.start(armed=armed, **files)
            if report.get("ready"):
                return
            self.not_started(report, self.planes.wait())

    def not_started(self, report, status):
        assert status == -signal.SIGKILL, report

    def restart(self):
        assert self.planes.wait() == -signal.SIGKILL
        until(lambda: not self.planes.processes(), 20)
        self.start()
        with suppress(Away):
            assert self.client.call("ledger_verify")["ok"]

    def work(self, operation, **arguments):
        return self.client.call(operation, env={"PATH": self.world.env["PATH"]}, **arguments)

    def look(self, after=""):
        """Unlike `show`, this moves nothing on: the control plane must recover unasked."""
        return self.client.call("watch", id=self.id, after=after, seconds=1)

    def settled(self):
        change, since = self.look(), time.monotonic()
        while not is_settled(change):
            seen, change = change["revision"], self.look(change["revision"])
            since = since if change["revision"] == seen else time.monotonic()
            assert time.monotonic() - since < _STALLED_SECONDS, f"It is stuck in {change['state']}."
        return change

    def reach(self, gate=None):
        """Do what a person would, up to this gate or to the end."""
        while not (change := self.persist(lambda: self._step(gate))):
            pass
        return change

    def persist(self, action):
        while True:
            try:
                return action()
            except Away:
                self.restart()
            except BobsledError as error:
                self.refused(error)

    def refused(self, error):
        raise error

    def _step(self, gate):
        if self.id is None:
            self.work("repo_add", repo=self.repo, trust=True)
            made = [c for c in self.client.call("status")["changes"] if c["state"] != "completed"]
            self.id = (made[0] if made else self.work("new", repo=self.repo, title="Say hello"))["id"]
        change = self.settled()
        assert set(self.approved) <= {approval["digest"] for approval in change["approvals"]}
        if change["blocked"]:
            self.blocks.append(change["blocked"]["reason"])
            self.unblock(change)
        elif not change["gate"] or change["gate"]["name"] == gate:
            return change
        else:
            self.decide(change)
        return None

    def decide(self, change):
        self.work("approve", id=self.id, digest=change["gate"]["digest"])
        self.approved.append(change["gate"]["digest"])

    def unblock(self, change):
        assert change["blocked"]["reason"] in ("interrupted", "uncertain_effect"), change["blocked"]
        self.resume(change)

    def resume(self, change):
        for effect in self.client.call("effects_list", repo=self.repo)["effects"]:
            if effect["state"] == "uncertain":
                state = "completed" if "deploy" in self.witness.verbs() else "absent"
                self.client.call("effects_resolve", repo=self.repo, id=effect["id"], state=state, reason="I looked.")
                return
        self.work("resume", id=self.id)

    def finish(self):
        """Complete the change, and hold every promise against what git, the witness and the ledger's file say."""
        change = self.reach()
        assert change["state"] == "completed"
        self.afterwards()
        self.persist(self.wind_up)
        assert not self.planes.processes()
        self.check_calls(change)
        self.check_repository(change)
        self.check_ledger()
        return change

    def afterwards(self):
        """What a person does once the change has completed."""

    def records_are_behind(self):
        self.look()
        return (self.home / "variables" / f"{self.id}.json").exists()

    def is_hindered(self):
        """Whether a mishap still stands in the way."""
        return False

    def wind_up(self):
        # Records that could not be committed at the end are committed at the next start.
        while until(lambda: self.is_hindered() or not self.records_are_behind()) and self.is_hindered():
            assert self.planes.end(signal.SIGTERM) == 0
            self.clear_the_way()
            self.start()
        until(lambda: not list(self.home.glob("work/*")))
        assert self.client.call("ledger_verify")["ok"]
        assert self.client.call("ledger_rebuild")["identical"]
        assert self.planes.end(signal.SIGTERM) == 0

    def check_calls(self, change):
        heard = Counter(self.witness.verbs())
        assert heard["deploy"] == 1
        for name in (*ROLES, *(f"build-{task}" for task in self.tasks)):
            own = [a for a in change["attempts"] if name in (a["role"], f"{a['role']}-{a['task_id']}")]
            times = self.succeeds.get(name, 1)
            assert [a["outcome"] for a in own].count("succeeded") == times, (name, own)
            assert times <= heard[name] <= len(own), (name, heard)
            # Every call that was cut off was made again only when a person asked.
            resumes = [step["attempts"] for step in change["transitions"] if step["trigger"] == "resume"]
            for earlier, later in pairwise(map(change["attempts"].index, own)):
                cut_off = change["attempts"][earlier]["outcome"] != "succeeded"
                assert not cut_off or any(earlier < started <= later for started in resumes), (name, own)

    def check_repository(self, change):
        git, builds = self.world.git, sum(self.succeeds.get(f"build-{task}", 1) for task in self.tasks)
        assert [approval["gate"] for approval in change["approvals"] if not approval["stale"]] == GATES
        assert git("rev-list", "--merges", "--first-parent", "main") == change["landed_commit"]
        assert [(self.repo / f"src/{task}.txt").read_text() for task in self.tasks] == ["hello\n"] * len(self.tasks)
        assert git("log", "--format=%B", "main").count("Task: ") == builds
        assert git("status", "--porcelain") == ""
        assert git("log", "-1", "--format=%s", f"bobsled-records/{self.id}") == f"Record {self.id}: completed"
        report = audit(self.repo)
        assert [found["commit"] for found in report["bypasses"]] == self.by_hand
        assert report["ok"] or self.by_hand, report
        assert [found["breaks"] for found in report["changes"]] == [[]]

    def check_ledger(self):
        with duckdb.connect(self.home / "ledger.duckdb", read_only=True) as ledger:
            stored = {digest for (digest,) in ledger.execute("SELECT digest FROM events").fetchall()}
        assert {digest for line in read_trace(self.trace) for digest in line.get("durable", ())} <= stored
        assert "Traceback" not in self.log.read_text()


def dry_run(root, planes, story=Ordeal, **how):
    """Every point that an undisturbed change passes."""
    with story(root / f"dry-{story.__name__}", planes, **how) as ordeal:
        ordeal.finish()
    assert not ordeal.blocks
    return ordeal.points()


def deal(points, each_stage=1):
    """In hands with only so many from each stage, so that few mishaps fall in the wake of another."""
    shuffled, hands, dealt = random.Random(SEED).sample(points, len(points)), defaultdict(list), Counter()
    for point in shuffled:
        stage = point.partition(":")[0]
        hands[dealt[stage] // each_stage].append(point)
        dealt[stage] += 1
    return list(hands.values())


def sweep(points, play, each_stage=1):
    """`play` takes a number and a hand, and returns the points that were struck. Returns those that never were."""
    left, numbers = list(points), count()
    for _ in range(_DEALS):
        struck = {point for hand in deal(left, each_stage) for point in play(next(numbers), hand)}
        left = [point for point in left if point not in struck]
    print(f"\nStruck {len(points) - len(left)} of {len(points)} points, in {next(numbers)} changes.")
    return left
