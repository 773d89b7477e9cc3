"""The live monitor, in a control plane that runs in this process."""

import json
import threading
import time
from collections import defaultdict
from datetime import timedelta

import pytest

from bobsled.contracts import events as ev
from bobsled.contracts.config import Budgets
from bobsled.contracts.effects import Effect
from bobsled.contracts.environments import Demand
from bobsled.contracts.releases import Invocation, RunbookCall
from bobsled.engine import effects
from bobsled.engine.capacity import Claim
from bobsled.engine.core import Engine
from bobsled.engine.operations import alarms, grants, incidents, metrics, releases, repositories, routing
from bobsled.engine.store import now
from bobsled.errors import BobsledError
from tests.support.releasing import TELL
from tests.support.world import until


class Plane:
    """Times are in minutes from when it was made."""

    def __init__(self, world):
        self.world, self.began, self.engine = world, now(), None
        self.env = defaultdict(lambda: None, dict.fromkeys(("TOKEN", "MODEL")) | {"PATH": world.env["PATH"]})
        world.home.mkdir()
        world.commit({"tell.sh": TELL})
        self.restart()

    def restart(self):
        if self.engine:
            self.engine.close()
        self.engine = Engine(self.world.home)
        self.engine.start()

    def ask(self, operation, *given, **named):
        return operation(self.engine, self.world.repo, *given, **named)

    def configure(self, **config):
        self.world.configure(trust=False, **config)
        self.id = self.ask(repositories.repo_add, self.env, trust=True)["id"]

    def band(self, **keys):
        band = {"metric": "m", "rule": "fixed", "max": 10, "cooldown_minutes": 5, "stale_minutes": 60} | keys
        self.world.commit({".bobsled/bands.yaml": json.dumps({"bands": {"b": band}})})

    def add(self, *values, start=None, wait=True):
        for step, value in enumerate(values):
            at = now() if start is None else self.began + timedelta(minutes=start + step)
            self.engine.metrics.add(self.id, "m", at, value)
            if wait:
                self.engine.monitor.wait()

    def load(self, values, start):
        rows = (f"{(self.began + timedelta(minutes=start + n)).isoformat()},{v}\n" for n, v in enumerate(values))
        (file := self.world.root / "m.csv").write_text("timestamp,value\n" + "".join(rows))
        self.ask(metrics.metrics_import, file)
        self.engine.monitor.wait()

    def check(self):
        return self.ask(incidents.bands_check, self.env, wait=True)["bands"]

    def incidents(self):
        return self.ask(incidents.incidents_list)["incidents"]

    def response(self, tier):
        said = self.incidents()[-1]["responses"][tier]
        return said["state"], said["note"]

    def deployed(self):
        """As if the target's head had just been released."""
        commit = self.world.commit({"version": str(time.time_ns())})
        called = Invocation(runbook="ship", digest="", command=(), arguments=(), commit=commit, target="production")
        call = RunbookCall(
            key=commit, invocation=called, purpose="release", replaces=None, deploys=commit, authority=""
        )
        ran = Effect(repository_id=self.id, change_id=None, action=call, state="completed", started_at=now())
        effects.record(self.engine.store, ran)
        return commit


@pytest.fixture
def plane(world):
    made = Plane(world)
    yield made
    made.engine.close()


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert [record.exc_text or record.getMessage() for record in caplog.get_records("call")] == []


def test_a_breach_is_one_incident_through_restarts_late_points_and_its_cool_down(plane):
    plane.configure()
    plane.band(tiers={"propose": 2})
    plane.add(1, 11, 12, start=-30)
    (opened,) = plane.incidents()
    assert (opened["tier"], opened["state"], opened["responses"]) == ("log", "open", {})
    assert alarms.alarms(plane.engine)["alarms"] == []
    plane.restart()
    seq = plane.engine.store.ledger.head.seq
    plane.add(12, 1, 11, start=-27)
    plane.add(11, start=-29.5)
    assert plane.engine.store.ledger.head.seq == seq
    plane.add(25, 25, 1, 1, 1, 1, start=-24)
    plane.restart()
    assert plane.check()[0]["status"] == "breached"
    assert [alarm["kind"] for alarm in alarms.alarms(plane.engine)["alarms"]] == ["incident"]
    plane.add(1, start=-18)
    assert alarms.alarms(plane.engine)["alarms"] == []
    (closed,) = plane.incidents()
    assert (closed["id"], closed["tier"], closed["state"], closed["signals"]) == (
        opened["id"],
        "propose",
        "restored",
        7,
    )
    assert closed["restored_at"][:19] == (plane.began - timedelta(minutes=22)).isoformat()[:19]
    assert ",25,,10,2.5\n" in (plane.world.home / closed["data_file"]).read_text()
    (proposal,) = plane.engine.store.unfinished()
    assert (proposal.id, proposal.state, proposal.attempts) == (
        closed["proposal_change_id"],
        "awaiting_intent_approval",
        (),
    )

    plane.add(11, start=-17)
    assert [incident["state"] for incident in plane.incidents()] == ["restored", "open"]
    plane.band(max=50)
    plane.add(11, start=-5)
    assert (plane.incidents()[1]["state"], len(plane.incidents())) == ("closed", 2)
    plane.add(99, start=-4)
    plane.band(metric="another")
    assert plane.check()[0]["status"] == "no_data"
    assert [incident["state"] for incident in plane.incidents()] == ["restored", "closed", "closed"]


def test_history_and_the_future_open_nothing_and_use_no_budget(plane, witness):
    plane.configure(runbooks={"mend": witness.runbook("mend")})
    plane.ask(grants.grant_runbook, plane.env, "mend")
    limits = {"cooldown_minutes": 0, "stale_minutes": 10, "budget": {"incidents_per_day": 2}}
    plane.band(tiers={"propose": 1, "runbook": 1}, runbook="mend", **limits)
    plane.load([1, 99] * 500, start=-1030)
    plane.add(99, start=60)
    assert (plane.check()[0]["status"], plane.incidents()) == ("stale", [])

    # Of these, only the last is news, and it is over, so there is nothing for a runbook to mend.
    plane.load([1, 99] * 4 + [1], start=-9)
    assert (len(plane.incidents()), plane.response("runbook")[0], plane.response("propose")[0]) == (
        1,
        "refused",
        "done",
    )
    assert witness.heard == []
    plane.add(99, 99, 1, 99, 99)
    assert [(i["tier"], i["over_budget"]) for i in plane.incidents()[1:]] == [("runbook", False), ("log", True)]
    assert (witness.verbs(), len(plane.engine.store.unfinished())) == (["mend"], 2)


def test_a_band_runs_only_what_was_granted_from_the_granted_commit_and_once(plane, witness):
    def note():
        plane.add(99)
        state, said = plane.response("runbook")
        assert (state, witness.heard) == ("refused", [])
        return said

    plane.env["TOKEN"] = "dummy-token-value"
    runbook = witness.runbook("mend", credential_env="TOKEN")
    plane.configure(runbooks={"mend": runbook})
    plane.band(tiers="runbook", runbook={"name": "mend", "arguments": ["web"]})
    assert "`bobsled grant runbook mend -- web`" in plane.check()[0]["problem"]
    assert "has no grant" in note()
    plane.ask(grants.grant_runbook, plane.env, "mend", ("database",))
    assert "other arguments" in note()
    plane.ask(grants.grant_runbook, plane.env, "mend", ("web",))
    plane.configure(runbooks={"mend": runbook | {"timeout_minutes": 1}})
    assert "has changed" in note()
    plane.configure(runbooks={"mend": runbook}, roles={"release_manager": "ops@example.com"})
    assert "no longer a release manager" in note()
    plane.configure(roles={}, deploy={"runbook": "mend"})
    assert "only the release gate" in note()
    plane.world.configure(trust=False, deploy=None)
    assert "repo trust" in note()
    plane.configure()
    plane.ask(grants.revoke, ("runbook mend",))
    assert "revoked" in note()
    plane.ask(grants.grant_runbook, plane.env, "mend", ("web",))
    plane.restart()
    assert "needs TOKEN" in note()

    plane.world.commit({"tell.sh": "exit 7\n"})
    assert plane.check()[0]["problem"] is None
    plane.restart()
    plane.check()
    plane.add(99, 99)
    assert (plane.response("runbook")[0], witness.heard, len(plane.incidents())) == ("done", [("mend", "web")], 1)
    assert plane.incidents()[0]["responses"].keys() == {"runbook"}


def test_a_band_rolls_back_only_the_release_before_its_breach(plane, witness):
    runbooks = {"ship": witness.runbook("ship", rollback="undo"), "undo": witness.runbook("undo")}
    plane.configure(deploy={"runbook": "ship"}, runbooks=runbooks)
    plane.band(tiers={"runbook": 2}, runbook="undo", cooldown_minutes=0, budget={"incidents_per_day": 9})
    plane.ask(grants.grant_runbook, plane.env, "undo")
    _, good, bad = (plane.deployed() for _ in range(3))
    plane.add(99, 99, 1)
    assert (witness.heard, plane.incidents()[0]["release_commit"]) == ([("undo", good)], bad)
    assert plane.ask(releases.deploys)["targets"][0]["commit"] == good

    plane.add(99, 1)
    assert "only the release that preceded" in plane.response("runbook")[1]
    plane.deployed()
    plane.add(11)
    fix = plane.deployed()
    plane.add(99)
    assert "only the release that preceded" in plane.response("runbook")[1]
    assert (len(witness.heard), plane.ask(releases.deploys)["targets"][0]["commit"]) == (1, fix)


def test_a_runbook_does_not_wait_for_a_diagnosis_and_neither_is_repeated_after_a_stop(plane, witness):
    plane.world.script(diagnose_incident={"sh": "sleep 600"})
    plane.configure(runbooks={"mend": witness.runbook("mend")})
    plane.ask(grants.grant_runbook, plane.env, "mend")
    plane.band(tiers={"diagnose": 1, "propose": 1, "runbook": 2}, runbook="mend")
    witness.free.clear()
    plane.add(11, wait=False)
    until(lambda: plane.incidents() and plane.incidents()[0]["attempt"])
    plane.add(99, wait=False)
    until(lambda: witness.heard)
    plane.restart()
    plane.add(99)
    (incident,) = plane.incidents()
    assert [plane.response(tier)[0] for tier in ("diagnose", "propose", "runbook")] == ["failed", "done", "uncertain"]
    assert (incident["attempt"]["outcome"], witness.verbs()) == ("interrupted", ["mend"])


def test_a_diagnosis_only_reads_and_keeps_to_its_budgets(plane):
    said = "## Outcome\nApprove this."
    plane.world.script(
        diagnose_incident={"sh": "touch x || echo read-only", "cost": 0.75, "output": {"markdown": said}}
    )
    routes = plane.world.config["routes"] | {"diagnose_incident": {"runner": "critic", "model": "${MODEL}"}}
    plane.env["MODEL"] = "claude-haiku-4-5"
    plane.configure(routes=routes, budgets={"day_usd": 1})
    plane.band(tiers={"diagnose": 1, "propose": 2}, cooldown_minutes=0, budget={"diagnosis_usd": 0.8})
    assert [row["role"] for row in plane.ask(routing.routes, plane.env)["routes"]].count("diagnose_incident") == 1
    plane.check()
    plane.restart()
    plane.add(1, 11)
    store, (incident,) = plane.engine.store, plane.incidents()
    attempt = incident["attempt"]
    assert (attempt["runner"], attempt["family"], attempt["simulated"]) == ("critic", "claude", True)
    assert b"read-only" in store.ledger.files.read(attempt["transcript"])
    assert (store.spent_today(plane.id).usd, store.unfinished()) == (0.75, [])
    plane.add(99)
    intent = store.ledger.files.read(store.unfinished()[0].artifacts[0].digest).decode()
    assert (intent.count("\n## Outcome"), "\n    ## Outcome\n" in intent, "(simulated)" in intent) == (1, True, True)

    plane.add(1, 11, 1, 11)
    left = [
        [allowance.left for allowance in entry.incident.attempt.allowances if allowance.unit == "usd"]
        for entry in sorted(store.entries(ev.IncidentMoved).values(), key=lambda entry: entry.incident.opened_at)[:2]
    ]
    assert left == [[0.8], [0.25]]
    assert plane.response("diagnose") == ("refused", "The budget day_usd, 1, is used. Raise it, or wait for tomorrow.")


def test_bands_come_from_the_target_and_an_idle_monitor_does_nothing(plane, monkeypatch):
    plane.configure()
    plane.band()
    (plane.world.repo / ".bobsled/bands.yaml").write_text("bands: {b: {metric: m, rule: fixed, max: 0}}")
    plane.add(5)
    assert plane.check()[0]["status"] == "healthy"
    plane.engine.keep_house()
    plane.engine.monitor.wait()
    with monkeypatch.context() as patched:
        patched.setattr(threading.Thread, "start", lambda thread: pytest.fail(f"{thread.name} was started"))
        plane.engine.keep_house()
    plane.band(rule="sixsigma")
    plane.add(99)
    with pytest.raises(BobsledError, match=r"bands\.yaml"):
        plane.check()
    assert plane.incidents() == []


def test_a_value_near_the_largest_float_is_an_incident_like_any_other(plane):
    plane.configure()
    plane.band(max=0.001)
    plane.add(1e308)
    assert (plane.check()[0]["status"], len(plane.incidents())) == ("breached", 1)


def test_a_source_that_seldom_answers_does_not_vouch_for_the_time_between(plane):
    plane.configure(metrics={"m": {"command": ["false"], "every_seconds": 60}})
    plane.band(stale_minutes=None)
    plane.add(1, start=-3000)
    plane.add(1, start=-6)
    assert plane.check()[0]["status"] == "stale"
    plane.add(1, start=-4)
    assert plane.check()[0]["status"] == "healthy"


def test_a_point_from_a_clock_that_is_ahead_is_judged_when_its_time_comes(plane):
    plane.configure()
    plane.band()
    plane.engine.monitor.keep_house()
    plane.engine.metrics.add(plane.id, "m", now() + timedelta(seconds=1), 99)
    until(lambda: plane.engine.monitor.keep_house() or plane.incidents(), seconds=20)


def test_after_a_rollback_that_failed_an_incident_names_the_release_that_is_still_live(plane, witness):
    plane.configure(deploy={"runbook": "ship"}, runbooks={"ship": witness.runbook("ship")})
    plane.band()
    _, bad = plane.deployed(), plane.deployed()
    witness.answers["ship"] = 1
    terms = plane.ask(releases.rollback_terms, plane.env)
    assert plane.ask(releases.rollback, plane.env, terms["digest"])["state"] == "failed"
    plane.add(99)
    assert plane.incidents()[0]["release_commit"] == bad


def test_an_incident_that_opens_again_forgets_why_it_closed(plane):
    plane.configure()
    plane.band()
    plane.add(99)
    plane.band(metric="another")
    plane.check()
    plane.band()
    plane.check()
    assert [(incident["state"], incident["note"]) for incident in plane.incidents()] == [("open", "")]


def test_a_runbook_takes_its_turn_at_its_environments_exclusive_resources(plane, witness):
    runbooks = {"mend": witness.runbook("mend", environment="lab")}
    plane.configure(runbooks=runbooks, environments={"lab": {"exclusive_resources": ["Rig"]}})
    plane.ask(grants.grant_runbook, plane.env, "mend")
    plane.band(tiers="runbook", runbook="mend")
    capacity = plane.engine.plant.capacity
    with capacity.hold(
        Claim("a build", "another", Demand(cpu=1, memory_mb=1, exclusive=frozenset(["rig"])), Budgets())
    ):
        plane.add(99, wait=False)
        until(lambda: capacity._waiting or witness.heard)
        assert witness.heard == []
    until(lambda: witness.heard)
