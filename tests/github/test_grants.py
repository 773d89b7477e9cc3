"""What a person must have allowed, and what makes that lapse."""

import hashlib
import json

import pytest

from bobsled.errors import InvalidInput, Refusal
from tests.support.github.team import as_if_live, reason, soak


def refusal(team, operation, **arguments):
    with pytest.raises(Refusal) as refused:
        team.do(operation, **arguments)
    return refused.value.message


def states(team):
    return {grant["name"]: grant["state"] for grant in team.do("grants")["grants"]}


def test_merging_is_granted_only_on_a_live_trial_and_githubs_own_protection(team):
    world, fake = team.world, team.fake
    as_if_live(world)
    live = world.config["runners"]["maker"]
    team.register(runners={"maker": live | {"simulated": True}})
    both = {"capabilities": ("push", "merge")}
    assert "has had no trial" in refusal(team, "grant", **both)
    assert team.do("trial", name="maker")["passed"]
    assert "is simulated" in refusal(team, "grant", **both)

    team.reconfigure(runners={"maker": live})
    team.do("repo_trust")
    assert "had a simulated trial" in refusal(team, "grant", **both)
    team.do("trial", name="maker")
    fake.protection_available = False
    assert "offers no protection" in refusal(team, "grant", **both)
    fake.protection_available = True
    fake.protect(admins_bypass=True)
    assert "can bypass" in refusal(team, "grant", capabilities=("release",))
    assert states(team) == {}
    fake.protect()
    assert [grant["simulated"] for grant in team.do("grant", **both)["grants"]] == [False, True]


def test_a_revoked_grant_weaker_protection_and_a_changed_policy_each_stop_the_merge(team):
    fake = team.protected(dismiss_stale=True).fake
    change = team.bring()
    team.do("revoke", names=("merge",))
    assert "was revoked" in team.land(change)["blocked"]["message"]

    fake.check(1, conclusion=None)
    team.do("grant", capabilities=("merge",))
    fake.protect(code_owners=True)
    fake.check(1)
    assert "no longer dismissed" in team.poll(change)["blocked"]["message"]

    fake.protect(code_owners=True, dismiss_stale=True)
    team.reconfigure(checks={"test": ["true"]})
    assert "repo trust" in refusal(team, "resume", id=change["id"])
    team.do("repo_trust")
    assert "policy and recipe changed" in team.resume(change)["blocked"]["message"]
    assert (states(team), fake.counts["merge"]) == ({"push": "lapsed", "merge": "lapsed"}, 0)

    team.do("grant", capabilities=("push", "merge"))
    assert team.see(change)["state"] == "completed"
    assert [c["breaks"] for c in team.audit()["changes"]] == [[]]


@soak
def test_a_config_change_lands_with_no_agent_and_the_operator_must_still_trust_it(team):
    world, fake = team.protected().world, team.fake
    change = team.bring({".bobsled/config.yaml": json.dumps(world.config | {"checks": {"test": ["true"]}})})
    fake.request_changes(1, "Why?")
    assert reason(team.poll(change)) == "github"
    team.resume(change)

    done = team.land(change)
    assert (done["state"], done["attempts"], done["github_problem"]) == ("completed", [], None)
    assert fake.head(f"bobsled-records/{done['id']}")
    assert team.audit()["ok"]
    assert "checks" in refusal(team, "new", title="Next")


def test_a_release_is_tagged_and_has_its_assets_by_digest(team, tmp_path):
    fake = team.protected("push", "merge").fake
    change = team.bring()
    (asset := tmp_path / "app.tar.gz").write_bytes(b"built")
    release = {"id": change["id"], "tag": "v1", "assets": (asset,), "notes": "Thanks, @maintainer"}
    assert "has not landed" in refusal(team, "release", **release)
    commit = team.land(change)["landed_commit"]
    assert "no grant to release" in refusal(team, "release", **release)
    team.restart()
    team.do("grant", capabilities=("release",))

    with pytest.raises(InvalidInput, match="not a file that you can read"):
        team.do("release", **release | {"assets": (tmp_path / "absent.zip",)})
    fake.after("draft_release", lambda: asset.write_bytes(b"swapped"), drop=False)
    assert "changed since its digest" in refusal(team, "release", **release)
    fake.releases.clear()
    asset.write_bytes(b"built")
    for kind in ("draft_release", "upload_asset", "publish_release"):
        fake.drop_reply(kind)
    for _ in range(2):
        done = team.do("release", **release)
    assert (done["commit"], done["assets"]) == (commit, {"app.tar.gz": hashlib.sha256(b"built").hexdigest()})
    (published,) = fake.releases.values()
    assert (published["draft"], "@maintainer" in published["body"], len(fake.assets)) == (False, False, 1)
    assert fake.bare.git("rev-parse", "v1") == commit


@soak
def test_simulated_work_is_neither_merged_nor_released(team):
    fake = team.protected("push", "merge", "release").fake
    live = team.world.config["runners"]["maker"]
    team.reconfigure(runners={"maker": live | {"simulated": True}})
    team.do("repo_trust")
    team.do("grant", capabilities=("push",))
    change = team.bring()
    team.reconfigure(runners={"maker": live})
    team.do("repo_trust")
    team.do("grant", capabilities=("push", "merge", "release"))
    assert "simulated agent took part" in team.land(change)["blocked"]["message"]
    fake.merge(1)
    assert (team.poll(change)["state"], fake.counts["merge"]) == ("completed", 0)
    assert "simulated agent took part" in refusal(team, "release", id=change["id"], tag="v1")
