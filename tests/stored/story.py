"""What the kept fixture is a record of: a short life of two repositories, with scripted agents and a fake GitHub."""

import json
from datetime import UTC, datetime, timedelta

from bobsled.client.transport import Client
from bobsled.ledger.files import Files
from tests.stored.place import PERSON, ROOT
from tests.support.github.fake import FakeGitHub
from tests.support.releasing import landed
from tests.support.world import World, until, verdict

SLOW = {"metric": "latency", "rule": "fixed", "max": 900, "tiers": {"diagnose": 1, "runbook": 1}, "runbook": "undo"}
SUITE = {"role": "capture_intent", "tasks": [{"id": "greet", "text": "Say hello.", "expect": "greet"}]}


def world_named(name):
    world = World(ROOT, name)
    world.env |= PERSON
    for runner in world.config["runners"].values():
        runner["command"] = ["python3", "-IS", str(ROOT / "agent.py"), str(world.script_file)]
    return world


def written(name, text):
    (ROOT / name).write_text(text)
    return ROOT / name


def a_change_that_meets_every_obstacle(shop):
    mend = {"when": "Be polite", "sh": "echo 'hello, broken' > src/greeting.txt"}
    shop.script(build=[{}, mend], routine_review=verdict("approve", ("minor", "No full stop.")))
    change = shop.reach("spec")
    Client(shop.home, guest=True).call("look", id=change["id"], digest=change["gate"]["digest"])
    shop.rework(change, "Keep it short.")
    shop.bob("approve", change["id"], "--digest", shop.wait(change)["gate"]["digest"])
    change = shop.reach("pr", change)
    shop.bob("repo", "adopt", shop.commit({"README.md": "A shop.\n"}), "--reason", "Only words.")
    shop.rework(shop.wait(change), "Be polite.")
    shop.blocked("rework_limit", change)
    shop.bob("resume", change["id"])
    shop.blocked("rework_limit", change)
    shop.bob("waive", change["id"], "test", "--reason", "The word is meant.")
    change = shop.reach("pr", change)
    shop.script()
    follower = shop.new("--quick", "--after", change["id"], title="Follow it")
    shop.wait(shop.approve(shop.approve(change)))
    shop.bob("reject", follower["id"], "--digest", shop.wait(follower)["gate"]["digest"], "--reason", "Not now.")


def a_release_that_is_rolled_back(shop):
    shop.configure(
        deploy={"runbook": "ship", "monitor_minutes": 10},
        metrics={"queue": {"command": ["echo", "3"], "every_seconds": 86400}},
    )
    shop.bob("repo", "adopt", "HEAD", "--reason", "Monitoring.")
    bands = {"bands": {"slow": SLOW}}
    shop.bob("repo", "adopt", shop.commit({".bobsled/bands.yaml": json.dumps(bands)}), "--reason", "Monitoring.")
    shop.bob("grant", "runbook", "undo")
    shop.bob("metrics", "poll")
    change = shop.approve(landed(shop))
    until(lambda: shop.bob("show", change["id"])["state"] == "monitoring")
    now = datetime.now(UTC)
    points = f"timestamp,value\n{(now - timedelta(minutes=5)).isoformat()},100\n{now.isoformat()},1500\n"
    shop.bob("metrics", "import", written("latency.csv", points))
    shop.bob("bands", "check", "--wait")
    assert shop.wait(change)["maintenance"]["outcome"] == "rolled_back"


def a_wait_for_quota_and_a_cancel(shop):
    shop.script(implementation_plan={"result": {"is_error": True, "api_error_status": 429}})
    change = shop.blocked("quota", shop.new("--quick", "--fixes", "test", title="Wait for quota"))
    shop.script(implementation_plan={"sh": "sleep 60"})
    shop.bob("resume", change["id"])
    until(lambda: len(shop.bob("show", change["id"])["attempts"]) == 2)
    shop.bob("cancel", change["id"])
    shop.script()


def checks_trials_and_evals(shop):
    shop.bob("check")
    shop.run("trial", "maker")
    (trial,) = shop.sql("select transcript from trials")
    Files(shop.home / "files").path(trial["transcript"]).unlink()
    shop.bob("ledger", "accept-loss", "--reason", "A transcript was deleted.")
    shop.bob("eval", "run", written("greetings.yaml", json.dumps(SUITE)))


def a_pull_request(hub):
    with FakeGitHub(ROOT) as fake:
        fake.protect()
        fake.register(hub, landing="github", github={"poll_seconds": 3600})
        hub.bob("grant", "push")
        change = hub.reach("pr", hub.new("--quick", title="Greet on GitHub"))
        number = change["pull_request"]["number"]
        fake.check(number)
        fake.approve(number)
        hub.bob("show", change["id"])
        fake.merge(number, "merge", by="robot")
        assert hub.wait(change)["state"] == "completed"
        until(lambda: hub.sql("from events where type = 'github.moved' and payload like '%\"wound_up\":true%'"))
        hub.bob("metrics", "sync-github")
        hub.git("pull", "-q", "--ff-only", "origin", "main")
    # So that nothing which opens the fixture looks for this GitHub.
    hub.bob("repo", "remove")


def tell():
    """One change is left at its pr gate and one at its release gate, for later versions to finish."""
    shop, hub = world_named("shop"), world_named("hub")
    shop.register(
        budgets={"max_rework_rounds": 0},
        deploy={"runbook": "ship", "monitor_minutes": 0},
        runbooks={
            "ship": {"command": ["echo", "shipped"], "rollback": "undo"},
            "undo": {"command": ["echo", "undone"]},
        },
    )
    for part in (
        checks_trials_and_evals,
        a_change_that_meets_every_obstacle,
        a_release_that_is_rolled_back,
        a_wait_for_quota_and_a_cancel,
    ):
        print(part.__name__.replace("_", " "), flush=True)
        part(shop)
    a_pull_request(hub)
    shop.config["routes"]["verify"] = shop.config["routes"]["routine_review"]
    shop.configure(deploy={"runbook": "ship", "monitor_minutes": 0}, metrics={}, risk={"high_paths": ["src/pay.txt"]})
    shop.bob("repo", "adopt", "HEAD", "--reason", "No more monitoring.")
    landed(shop)
    shop.script(build={"sh": "echo paid > src/pay.txt"})
    shop.reach("pr", shop.new("--quick", title="Take payment"))
    return shop, hub
