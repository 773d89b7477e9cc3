"""The release gate and its runbook, through the real command line."""

import os
from contextlib import closing, suppress

import psutil
import pytest

from bobsled.client.transport import Client
from tests.support.releasing import TELL, Witness, landed, live, released, runs, standings
from tests.support.world import World, until

TOKEN, OTHER = "dummy-token-of-ship", "dummy-token-of-another"


def register(world, witness, arguments=(), **ship):
    deploy = {"runbook": "ship", "arguments": arguments}
    world.register({"tell.sh": TELL}, deploy=deploy, runbooks={"ship": witness.runbook("ship", **ship)})


def refused(world, change):
    return world.approve(change, status=3)["error"]


def test_the_approval_binds_the_commit_the_runbook_and_its_arguments(world, witness):
    register(world, witness, ["blue"])
    first = landed(world)
    world.configure(deploy={"runbook": "ship", "arguments": ["green; $(touch x)"]})
    assert refused(world, first)["code"] == "stale_digest"
    second = world.wait(first)
    world.configure(runbooks={"ship": witness.runbook("ship", timeout_minutes=5)})
    assert refused(world, second)["code"] == "stale_digest"
    world.configure(roles={"release_manager": "ops@example.com"})
    third = world.wait(first)
    assert refused(world, third)["code"] == "role"
    assert "What approving runs" in world.run("show", first["id"]).stdout
    assert witness.heard == []

    world.configure(roles={})
    world.commit({"tell.sh": "exit 7\n"})
    done = world.wait(world.approve(third))
    assert witness.heard == [("ship", "green;", "$(touch", "x)", first["landed_commit"])]
    receipt = done["receipts"][-1]
    assert (receipt["kind"], receipt["exit_code"], receipt["commit"]) == ("deploy", 0, first["landed_commit"])
    assert receipt["argv"] == [*witness.command("ship"), "green; $(touch x)"]
    assert receipt["binding"]["recipe"] == third["gate"]["release"]["invocation"]["digest"]
    assert "telling: ship" in world.log(done)
    assert (done["state"], done["maintenance"]["outcome"]) == ("completed", "unknown")


def test_a_runbook_has_only_its_own_credentials_and_hosts_and_leaves_them_nowhere(world, witness):
    with closing(Witness()) as elsewhere:
        reach = f"bash tell.sh {elsewhere.port} stray; bash tell.sh {witness.port} $1\n"
        leave = 'echo "$TOKEN" | cat - README.md > left; cp left README.md; cp left ~/left; cp left .git/left\n'
        world.env |= {"TOKEN": TOKEN, "OTHER": OTHER}
        world.register(
            {"tell.sh": TELL, "ship.sh": f"env\n{leave}{reach}"},
            checks={"test": ["sh", "-c", f"env; bash tell.sh {witness.port} check; true"]},
            setup=[["sh", "-c", 'test -z "$TOKEN" && touch was-set-up']],
            env={"FOR_CHECKS": "1"},
            environments={"default": {"allow_hosts": []}, "open": {"allow_hosts": f"127.0.0.1:{elsewhere.port}"}},
            deploy={"runbook": "ship"},
            runbooks={
                "ship": witness.runbook("", command="bash ship.sh ship", credential_env="TOKEN", environment="open"),
                "another": elsewhere.runbook("another", credential_env="OTHER"),
            },
        )
        change = landed(world)
        assert "TOKEN=" not in world.log(change)
        witness.free.clear()
        world.approve(change)
        until(lambda: witness.heard)
        arguments = []
        for process in world.planes()[0].children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                arguments += process.cmdline()
        assert "ship.sh" in arguments
        assert TOKEN not in " ".join(arguments)
        assert list(world.home.glob("work/runbook-*/run/workspace/left"))
        assert not list(world.home.glob("work/runbook-*/run/workspace/was-set-up"))
        witness.free.set()
        receipt = world.wait(change)["receipts"][-1]
        assert (witness.verbs(), elsewhere.heard) == (["ship"], [])
    printed = (world.home / receipt["log"]).read_text()
    assert ("\nTOKEN=" in f"\n{printed}", "OTHER=" in printed, "FOR_CHECKS=" in printed) == (True, False, False)
    until(lambda: not list((world.home / "trash").iterdir()))
    world.bob("stop")
    for folder, _, names in (*os.walk(world.home), *os.walk(world.repo)):
        for path in (world.home / folder / name for name in names):
            assert not path.is_file() or TOKEN.encode() not in path.read_bytes(), path


def test_the_gate_lists_each_commit_and_the_doubtful_need_an_override(world, witness):
    register(world, witness)
    deployed = released(world)
    rejected = landed(world)
    world.bob("reject", rejected["id"], "--digest", rejected["gate"]["digest"], "--reason", "Not now.")
    by_hand, adopted = world.commit({"a.txt": "a\n"}), world.commit({"b.txt": "b\n"})
    with closing(World(world.root, "unused")) as colleague:
        colleague.repo, colleague.home = world.repo, world.root / "other-data"
        colleague.env["BOBSLED_HOME"] = str(colleague.home)
        colleague.bob("repo", "add", str(world.repo), "--trust")
        theirs = landed(colleague)
    change = landed(world)
    assert standings(change)[2] == "ungoverned"
    world.bob("repo", "adopt", adopted, "--reason", "A hotfix.")
    change = world.wait(change)
    release = change["gate"]["release"]
    assert release["deployed"] == deployed["landed_commit"]
    assert [(commit["commit"], commit["standing"]) for commit in release["commits"]] == [
        (change["landed_commit"], "governed"),
        (theirs["landed_commit"], "governed"),
        (adopted, "adopted"),
        (by_hand, "ungoverned"),
        (rejected["landed_commit"], "rejected"),
    ]
    assert refused(world, change)["code"] == "overrides_recorded"
    world.error("waive", change["id"], f"commit:{adopted}", "--reason", "No need.", status=2)
    partly = world.bob("waive", change["id"], f"commit:{by_hand[:7]}", "--reason", "Harmless.")
    assert refused(world, change)["code"] == "stale_digest"
    assert rejected["landed_commit"][:12] in refused(world, partly)["message"]
    done = world.wait(world.approve(world.bob("waive", change["id"], "commits", "--reason", "Now it is time.")))
    assert [waiver["name"] for waiver in done["waivers"]] == [by_hand, rejected["landed_commit"]]
    assert witness.heard == [("ship", deployed["landed_commit"]), ("ship", change["landed_commit"])]

    # The target is rewritten, and loses what is deployed.
    waiting = landed(world)
    world.git("reset", "-q", "--hard", deployed["landed_commit"])
    assert world.wait(waiting, status=3)["blocked"]["reason"] == "repository"
    assert standings(after := landed(world)) == ["governed", "dropped"]
    assert refused(world, after)["code"] == "overrides_recorded"


def test_deploys_take_turns_and_an_older_one_goes_out_only_as_a_rollback(world, witness):
    register(world, witness)
    one, two, three, four = (landed(world) for _ in range(4))
    assert standings(four) == ["governed"] * 4
    witness.free.clear()
    world.approve(one)
    until(lambda: witness.heard)
    assert world.error("cancel", one["id"], status=3)["code"] == "wrong_state"
    world.approve(four)
    assert world.run("wait", four["id"], "--timeout", "1").returncode == 1
    assert len(witness.heard) == 1
    witness.free.set()
    assert world.wait(four)["state"] == "completed"
    until(lambda: not world.bob("inbox")["changes"], 20)
    assert refused(world, two)["code"] == "stale_digest"
    assert four["landed_commit"][:12] in world.wait(three)["released_with"]
    assert witness.heard == [("ship", one["landed_commit"]), ("ship", four["landed_commit"])]

    assert world.error("rollback", "--to", two["landed_commit"], status=3)["code"] == "wrong_state"
    terms = world.bob("rollback", status=3)
    assert (terms["replaces"], terms["deploys"], len(witness.heard)) == (four["landed_commit"], one["landed_commit"], 2)
    assert world.error("rollback", "--digest", "0" * 12, status=3)["code"] == "stale_digest"
    assert "Too slow." in world.bob("rollback", "--digest", terms["digest"], "--reason", "Too slow.")["authority"]
    world.error("rollback", "--digest", terms["digest"], status=3)
    assert (witness.heard[2:], live(world)) == ([("ship", one["landed_commit"])], one["landed_commit"])
    assert one["id"] in world.run("deploys").stdout
    assert f"{four['landed_commit'][:12]} was rolled back" in world.run("show", landed(world)["id"]).stdout


@pytest.mark.parametrize("how", ["crash", "stop", "timeout"])
def test_a_deploy_that_is_cut_off_is_uncertain_and_never_rerun_unasked(world, witness, how):
    world.env["TOKEN"] = TOKEN
    limit = {"timeout_minutes": 0.08} if how == "timeout" else {}
    register(world, witness, status=witness.command("status"), credential_env="TOKEN", **limit)
    change = landed(world)
    witness.free.clear()
    witness.answers["status"] = 2
    world.approve(change)
    until(lambda: witness.heard)
    {"crash": world.crash, "stop": lambda: world.bob("stop"), "timeout": lambda: None}[how]()
    assert world.wait(change, status=3)["blocked"]["reason"] == "uncertain_effect"
    witness.free.set()
    (effect,) = world.bob("effects", "reconcile", status=3)["effects"]
    assert "telling: ship" in (world.home / effect["log"]).read_text()
    assert world.bob("deploys")["targets"][0]["in_doubt"]

    witness.answers["status"] = int(how == "stop")
    if how == "crash":
        world.bob("effects", "reconcile")
    elif how == "timeout":
        later = world.wait(world.approve(landed(world)), status=3)
        assert effect["id"][:12] in later["blocked"]["message"]
        world.bob("effects", "resolve", effect["id"], "--as", "completed", "--reason", "I looked.")
    else:
        assert "did not happen" in world.wait(world.bob("resume", change["id"]), status=3)["blocked"]["message"]
        assert witness.verbs().count("ship") == 1
        world.bob("resume", change["id"])
    assert world.wait(change)["state"] == "completed"
    assert (witness.verbs().count("ship"), live(world)) == (1 + (how == "stop"), change["landed_commit"])


def test_a_runbook_that_cannot_start_blocks_and_one_that_fails_can_be_rolled_back(world, witness):
    def use(**ship):
        undo = witness.runbook("undo")
        world.configure(runbooks={"ship": witness.runbook("ship", target="eu", rollback="undo", **ship), "undo": undo})

    register(world, witness, command=["./absent.sh"], credential_env="TOKEN")
    change = landed(world)
    assert "It runs with TOKEN, and reaches 127.0.0.1" in world.run("show", change["id"]).stdout
    change = world.wait(world.approve(change), status=3)
    assert (change["blocked"]["reason"], runs(world)) == ("login", [])
    world.env["TOKEN"] = TOKEN
    change = world.wait(world.bob("resume", change["id"]), status=3)
    assert "could not be started" in change["blocked"]["message"]
    assert runs(world) == [("release", "absent")]

    use(command=["sh", "-c", "echo ${TOKEN}"], credential_env="TOKEN")
    change = world.bob("resume", change["id"])
    assert (change["blocked"]["reason"], TOKEN in str(change)) == ("config", False)
    use()
    good = world.wait(world.approve(world.bob("resume", change["id"])))

    witness.answers["ship"] = 3
    bad = world.bob("waive", landed(world)["id"], "commits", "--reason", "Config.")
    bad = world.wait(world.approve(bad), status=1)
    assert (bad["state"], bad["receipts"][-1]["exit_code"]) == ("failed", 3)
    assert [alarm["said"] for alarm in Client(world.home).call("alarms")["alarms"]] == ["The last release on eu failed"]
    world.bob("rollback", "--digest", world.bob("rollback", status=3)["digest"])
    assert Client(world.home).call("alarms")["alarms"] == []
    assert witness.heard[-1] == ("undo", good["landed_commit"])
    (target,) = world.bob("deploys")["targets"]
    assert (target["name"], target["commit"], target["in_doubt"]) == ("eu", good["landed_commit"], False)
