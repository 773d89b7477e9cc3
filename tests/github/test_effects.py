"""Lost replies, outages and lost tokens."""

import subprocess

from tests.support.github.server import TOKEN
from tests.support.github.team import reason, soak

ONCE = {"open_pull": 1, "comment": 3, "update_body": 1, "merge": 1}


def uncertain(team):
    return [effect for effect in team.do("effects_list")["effects"] if effect["state"] == "uncertain"]


def test_every_reply_may_be_dropped_and_each_deed_is_done_once(team):
    fake = team.protected().fake
    faults = [fake.drop_reply(kind) for kind, times in (ONCE | {"push": 3}).items() for _ in range(times)]
    change = team.build(issue=fake.open_issue("Greet"))
    team.world.script(routine_review={"output": {"verdict": "approve", "summary": "Better.", "findings": []}})
    fake.commit({"src/more.txt": "more\n"}, change["branch"])
    team.poll()
    assert team.land(change)["state"] == "completed"
    assert all(fault.fired for fault in faults)
    assert {kind: fake.counts[kind] for kind in ONCE} == ONCE
    assert not uncertain(team)


def test_what_may_have_happened_is_not_repeated_until_a_person_says_that_it_did_not(team):
    fake = team.protected().fake
    fake.drop_reply("open_pull", done=False)
    change = team.bring()
    assert reason(change) == "uncertain_effect"
    assert [effect["state"] for effect in team.do("effects_reconcile")["effects"]] == ["uncertain"]
    assert (reason(team.resume(change)), fake.pulls) == ("uncertain_effect", {})
    team.do("effects_resolve", id=uncertain(team)[0]["id"][:12], state="absent", reason="I looked.")
    assert not fake.pulls
    change = team.resume(change)

    other = team.bring({"src/b.txt": "b\n"})
    fake.fail("merge", 502)
    assert reason(team.land(change)) == "uncertain_effect"
    assert f"lands after {change['id']}" in team.land(other)["pull_request"]["waiting"]
    # The request was only slow.
    fake.merge(1, by="robot")
    assert (team.poll(change)["landing"]["merged_by"], uncertain(team)) == (None, [])
    assert (team.poll(other)["state"], fake.counts["merge"]) == ("completed", 1)


def test_a_rate_limit_and_an_outage_are_waited_out(team):
    fake = team.protected().fake
    fake.fail("open_pull", 429)
    change = team.bring()
    assert (change["gate"]["can_decide"], "rate limit" in change["github_problem"]) == (False, True)
    asked = len(fake.requests)
    team.poll()
    assert len(fake.requests) == asked

    # Sooner than waiting for the minute to pass.
    team.restart()
    change = team.poll(change)
    assert (change["gate"]["can_decide"], change["github_problem"]) == (True, None)

    team.clear(change)
    fake.socket.rename(gone := fake.socket.with_name("gone"))
    settings = (config := fake.bare.path / "config").read_text()
    config.write_text("[out of order")
    assert "cannot be reached" in team.poll(change)["github_problem"]
    head = team.engine.store.ledger.head
    assert (team.do("show", id=change["id"])["blocked"], team.engine.store.ledger.head) == (None, head)
    gone.rename(fake.socket)
    config.write_text(settings)
    done = team.poll(change)
    assert (done["state"], done["github_problem"]) == ("completed", None)


def test_the_token_is_in_no_argument_or_file_and_is_asked_for_again_after_a_restart(team, monkeypatch):
    commands, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda self, args, **how: commands.append(args) or start(self, args, **how)
    )
    world, fake = team.world, team.fake
    (fake.home / "hosts.yml").unlink()
    team.env["TEAM_TOKEN"] = TOKEN
    looks = {"build": [{"sh": "env > src/env.txt; cat .git/config > src/config.txt"}]}
    team.protected(script=looks, github={"credential_env": "TEAM_TOKEN"})
    change = team.build(title="Look around")
    assert "PATH=" in fake.read("src/env.txt", change["branch"])

    team.restart()
    team.clear(change)
    assert "TEAM_TOKEN" in team.poll(change)["blocked"]["message"]
    assert team.resume(change)["state"] == "completed"
    team.restart()
    assert any("api" in argv for argv in commands)
    assert TOKEN not in repr(commands)
    assert TOKEN not in fake.bare.git("log", "--all", "--patch") + fake.pulls[1].body
    files = [path for folder in (world.home, world.repo) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []


@soak
def test_a_corrected_remote_is_used_by_the_next_command(team):
    fake = team.register("push").fake
    moved = fake.bare.path.with_name("moved.git")
    team.world.git("clone", "-q", "--bare", fake.url, str(moved))
    team.world.git("remote", "set-url", "origin", str(moved))
    fake.commit({"other.txt": "x\n"})
    team.do("new", title="Greet")
    assert team.engine.store.unfinished()[0].base == team.start


@soak
def test_a_branch_that_was_deleted_before_its_pull_request_was_opened_is_pushed_again(team):
    fake = team.register("push").fake
    fake.fail("open_pull", 403)
    change = team.bring()
    fake.delete_branch(change["branch"])
    assert team.resume(change)["head"] == fake.pulls[1].head
