"""GitHub's word on a pull request comes late, and is not always what a merge here would say."""

from tests.support.github.team import reason, soak


def verifications(change):
    return len([receipt for receipt in change["receipts"] if receipt["kind"] == "check"])


def test_nothing_is_verified_or_moved_in_vain_and_a_passing_refusal_is_waited_out(team):
    fake = team.protected().fake
    change = team.bring()
    pull = fake.pulls[1]
    pull.called = "behind"
    assert team.poll(change)["head"] == change["head"]

    team.clear(change)
    fake.commit({"other.txt": "x\n"})
    for pull.called in ("unknown", "blocked"):
        change = team.poll(change)
        assert verifications(change) == 1
        assert pull.called in change["pull_request"]["waiting"]

    pull.called = None
    refusal = fake.fail("merge", 405, message="Base branch was modified. Review and try the merge again.")
    assert (reason(team.poll(change)), refusal.fired) == (None, True)
    assert (team.poll(change)["state"], fake.counts["merge"]) == ("completed", 1)


@soak
def test_a_conflict_that_only_github_sees_is_merged_here_and_pushed(team):
    fake = team.protected("push").fake
    change = team.bring()
    fake.commit({"other.txt": "x\n"})
    fake.pulls[1].called = "dirty"
    team.poll()
    head = team.poll(change)["head"]
    assert fake.bare.contains(fake.pulls[1].head, fake.head())
    assert team.poll(change)["head"] == head


@soak
def test_two_approved_changes_that_are_both_behind_do_not_wait_for_each_other(team):
    fake = team.protected(strict=True).fake
    changes = [team.bring({f"src/{name}.txt": "x\n"}) for name in "ab"]
    fake.commit({"other.txt": "x\n"})
    for pull, change in zip(fake.pulls.values(), changes, strict=True):
        pull.called = "unknown"
        fake.approve(pull.number)
        team.do("show", id=change["id"])
    team.poll()
    assert all(team.see(change)["queued"] for change in changes)
    for pull in fake.pulls.values():
        pull.called = None
    team.poll()
    assert any(fake.bare.contains(pull.head, fake.head()) for pull in fake.pulls.values())


@soak
def test_an_approval_that_github_carries_over_to_a_new_head_does_not_count(team):
    fake = team.protected(strict=True).fake
    change = team.bring()
    fake.approve(1)
    fake.commit({"other.txt": "x\n"})
    assert team.poll(change)["head"] != change["head"]
    fake.pulls[1].reviews[0]["commit"] = fake.pulls[1].head
    fake.check(1)
    assert team.poll(change)["gate"]
    assert team.land(change)["state"] == "completed"
