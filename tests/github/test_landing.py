"""From an open pull request to the target, with the real gh against a simulated GitHub."""

import json

import pytest

from tests.support.github.state import ACTIONS
from tests.support.github.team import number, reason, soak
from tests.support.world import roles


def audited(team):
    report = team.audit()
    return report["ok"], [found["message"] for change in report["changes"] for found in change["breaks"]]


@pytest.mark.parametrize("method", [pytest.param("merge", marks=soak), pytest.param("squash", marks=soak), "rebase"])
def test_a_busy_target_is_verified_here_and_the_approved_head_is_merged(team, method):
    fake = team.protected(dismiss_stale=True, github={"merge_method": method}).fake
    change = team.bring()
    for step in range(2):
        fake.commit({f"other-{step}.txt": "x\n"})
        assert team.poll(change)["gate"]["digest"] == change["gate"]["digest"]
    base = fake.head()

    done = team.land(change)
    assert (done["state"], done["landed_commit"]) == ("completed", fake.head())
    assert done["landing"].items() >= {"base": base, "verified": "exactly", "unmet": [], "merged_by": None}.items()
    assert fake.pulls[1].head == change["head"]
    assert fake.counts["merge"] == 1
    assert roles(done) == ["routine_review"]
    assert [r["base"] for r in done["receipts"] if r["kind"] == "check"] == [team.start, base]
    approval = fake.read(f".bobsled/changes/{done['id']}/approvals/a1-pr.json", f"bobsled-records/{done['id']}")
    assert json.loads(approval)["record"]["person"]["github"] == "maintainer"
    report = team.audit()
    assert [c["breaks"] for c in report["changes"]] == [[]], report


def test_only_an_owners_approval_of_this_head_and_the_expected_apps_check_count(team):
    fake = team.protected().fake
    change = team.bring()
    fake.approve(1, by="outsider")
    fake.approve(1, by="colleague")
    fake.approve(1, commit=team.start)
    fake.check(1, app=7)
    fake.status(1)
    change = team.poll(change)
    assert change["gate"]
    assert "@maintainer" in change["pull_request"]["waiting"]

    review = fake.approve(1)
    change = team.poll(change)
    assert change["queued"]
    assert [it.person.github for it in team.engine.store.change(change["id"]).approvals] == ["maintainer"]
    assert "check ci (missing)" in change["pull_request"]["waiting"]
    fake.dismiss(1, review)
    fake.check(1)
    change = team.poll(change)
    assert change["gate"]
    assert all(approval["stale"] for approval in change["approvals"])
    assert not fake.counts["merge"]

    fake.approve(1)
    assert team.poll(change)["state"] == "completed"
    assert audited(team) == (True, [])


@soak
def test_where_github_requires_an_update_one_head_moves_at_a_time_and_needs_a_new_approval(team):
    fake = team.protected(strict=True, dismiss_stale=True).fake
    first, second = team.bring(), team.bring({"src/b.txt": "b\n"})
    team.clear(first)
    fake.commit({"other.txt": "x\n"})
    updated = team.poll(first)
    assert updated["gate"]
    assert fake.pulls[1].head == updated["head"] != first["head"]
    assert fake.pulls[2].head == second["head"]
    assert not fake.counts["merge"]

    assert team.land(first)["state"] == "completed"
    assert fake.pulls[2].head != second["head"]
    assert team.land(second)["landing"]["verified"] == "exactly"
    assert [c["breaks"] for c in team.audit()["changes"]] == [[], []]


@soak
def test_changes_land_one_at_a_time_and_a_stuck_one_holds_up_no_other(team):
    fake = team.protected().fake
    stuck, *others = (team.bring({f"src/{name}.txt": "x\n"}) for name in "abc")
    fake.approve(1)
    assert team.poll(stuck)["queued"]
    team.clear(*others)
    team.poll()
    one, two = sorted((team.see(c)["landing"] for c in others), key=lambda landing: landing["base"] != team.start)
    assert (one["base"], two["base"], two["commit"]) == (team.start, one["commit"], fake.head())
    assert one["verified"] == two["verified"] == "exactly"
    assert len([r for r in team.see(stuck)["receipts"] if r["kind"] == "check"]) == 1
    assert audited(team) == (True, [])


def test_a_push_at_the_last_moment_is_not_merged_and_a_last_move_of_the_target_is_owned_up_to(team):
    fake = team.protected().fake
    change = team.bring()
    fake.before("merge", lambda: fake.commit({"src/late.txt": "late\n"}, change["branch"]))
    team.land(change)
    change = team.poll(change)
    assert change["gate"]
    assert change["head"] == fake.pulls[1].head
    assert fake.head() == team.start
    assert "colleague" in " ".join(change["authors"])

    fake.before("merge", lambda: fake.commit({"src/other.txt": "broken\n"}))
    change = team.land(change)
    assert (reason(change), change["landing"]["verified"]) == ("landed_unverified", "no")
    assert team.audit()["changes"][0]["breaks"]
    assert team.resume(change)["state"] == "completed"


@pytest.mark.parametrize(
    ("check", "verified", "label"),
    [("ci", "before_queue", "advisory"), pytest.param("bobsled check", "by_queue", "enforced", marks=soak)],
)
def test_a_merge_queue(team, check, verified, label):
    fake = team.protected(queue="squash", checks={check: ACTIONS}).fake
    change = team.bring()
    fake.approve(1)
    fake.check(1, check)
    assert team.poll(change)["pull_request"]["waiting"] == "It is in the merge queue."
    fake.run_queue("failure")
    change = team.poll(change)
    assert reason(change) == "github"
    assert not fake.queue

    assert team.resume(change)["controls"]["evidence"] == label
    assert list(fake.queue) == [1]
    fake.commit({"other.txt": "x\n"})
    fake.run_queue()
    done = team.poll(change)
    assert (done["state"], done["landing"]["verified"], done["controls"]["evidence"]) == ("completed", verified, label)
    assert [c["breaks"] for c in team.audit()["changes"]] == [[]]


def test_what_people_do_on_github_is_followed_and_what_was_unmet_is_recorded(team):
    fake = team.protected("push").fake
    approved, forced, closed, cancelled = (team.bring({f"src/{name}.txt": "x\n"}) for name in "abcd")
    approved = team.land(approved)
    assert reason(approved) == "grant"
    assert "merge it yourself" in approved["blocked"]["message"]
    fake.merge(1)
    landing = team.poll(approved)["landing"]
    assert (landing["merged_by"], landing["unmet"], landing["verified"]) == ("maintainer", [], "exactly")
    assert audited(team) == (True, [])

    fake.merge(number(forced), "squash", force=True)
    fake.close(number(closed))
    forced, closed = team.poll(forced), team.see(closed)
    assert reason(forced) == "landed_unverified"
    assert all(word in " ".join(forced["landing"]["unmet"]) for word in ("evidence", "no approval", "GitHub: ci"))
    assert (closed["state"], closed["transitions"][-1]["trigger"]) == ("cancelled", "closed")
    assert not team.audit()["ok"]

    team.do("cancel", id=cancelled["id"])
    assert fake.pulls[4].state == "closed"
    assert fake.counts["close_pull"] == 1


@soak
def test_an_approval_that_came_while_the_change_was_blocked_is_recorded_with_the_merge(team):
    fake = team.protected("push", approvals=2).fake
    change = team.bring()
    assert "2 approvals" in team.land(change)["pull_request"]["waiting"]
    fake.dismiss(1, fake.pulls[1].reviews[0]["id"])
    team.poll()
    fake.fail("read", 401)
    assert reason(team.poll(change)) == "login"
    fake.approve(1)
    fake.approve(1, by="colleague")
    fake.merge(1)
    done = team.poll(change)
    assert (done["state"], done["landing"]["unmet"]) == ("completed", [])
    assert audited(team) == (True, [])


@soak
def test_a_person_updates_the_branch_and_queues_it_and_a_cancelled_change_leaves_the_queue(team):
    fake = team.protected(queue="merge").fake
    landed, updated, cancelled = (team.bring({f"src/{name}.txt": "x\n"}) for name in "abc")
    team.land(landed)
    fake.run_queue()
    assert team.poll(landed)["landing"]["verified"] == "exactly"

    fake.bare.set_ref(
        f"refs/heads/{updated['branch']}",
        fake.bare.combine("merge", updated["head"], fake.head(), "Update", "colleague"),
    )
    fake.follow_refs()
    updated = team.poll(updated)
    assert (updated["gate"]["commit"], roles(updated)) == (fake.pulls[2].head, ["routine_review"])
    team.clear(updated)
    fake.queue[2] = "maintainer"
    fake.commit({"other.txt": "x\n"})
    fake.run_queue()
    landing = team.poll(updated)["landing"]
    assert (landing["verified"], landing["merged_by"], landing["unmet"]) == ("before_queue", "maintainer", [])
    assert [c["breaks"] for c in team.audit()["changes"]] == [[], []]

    team.land(cancelled)
    assert list(fake.queue) == [3]
    assert (team.do("cancel", id=cancelled["id"])["state"], team.poll(), fake.queue) == ("cancelled", None, {})
    assert not (team.world.home / "variables" / f"{cancelled['id']}.json").exists()


@soak
def test_an_approval_after_the_merge_is_not_recorded_as_given_before_it(team):
    fake = team.register("push").fake
    change = team.bring()
    fake.merge(1)
    fake.approve(1)
    fake.pulls[1].reviews[0]["at"] = "2999-01-01T00:00:00Z"
    assert "no approval" in " ".join(team.poll(change)["landing"]["unmet"])
