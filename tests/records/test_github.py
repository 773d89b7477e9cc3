"""Audits of what the engine landed through the real gh, on a simulated GitHub."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from bobsled_dashboards.dossier import dossier

from bobsled.records.audit import audit
from tests.support.audits import statuses
from tests.support.github.team import as_if_live, number, soak

LINES = "".join(f"line {n}\n" for n in range(20))


def pending(team, head):
    clone = team.world.root / f"clone-{next(team.fake.ids)}"
    subprocess.run(["git", "clone", "-q", team.fake.url, clone], check=True)
    return audit(clone, f"origin/main..{head}", pending=True)


def broken(report):
    return [found["message"] for change in report["changes"] for found in change["breaks"]]


@pytest.mark.parametrize("method", ["squash", pytest.param("merge", marks=soak), pytest.param("rebase", marks=soak)])
def test_a_queue_merges_two_changes_to_one_file(team, method):
    fake = team.fake
    as_if_live(team.world)
    fake.protect(code_owners=True, queue=method)
    team.register("push", "merge", files={".github/CODEOWNERS": "* @maintainer\n", "src/shared.txt": LINES})
    first = team.bring({"src/shared.txt": LINES.replace("line 1\n", "first\n")})
    second = team.bring({"src/shared.txt": LINES.replace("line 18\n", "second\n")})
    team.land(first)
    # The second's records branch starts before its last head.
    fake.approve(number(second))
    team.poll()
    assert fake.head(f"bobsled-records/{second['id']}")
    fake.commit({"src/more.txt": "more\n"}, second["branch"])
    second = team.poll(second)
    team.clear(second)
    fake.queue[number(second)] = "maintainer"
    earlier = fake.queue.pop(number(second))
    fake.run_queue()
    fake.queue[number(second)] = earlier
    group = pending(team, fake.merge_group(number(second)))
    assert (broken(group), group["ok"]) == ([], True)

    fake.run_queue()
    assert team.poll(second)["landing"]["verified"] == "before_queue"
    fake.delete_branch(second["branch"])
    report = team.audit()
    assert (broken(report), report["ok"]) == ([], True)
    assert [change["verified"] for change in report["changes"]] == ["exactly", "before_queue"]
    assert "src/shared.txt" in " ".join(report["changes"][1]["notes"])


def test_a_pull_request_that_was_built_while_the_target_moved_passes_its_check(team):
    fake = team.protected("push").fake
    change = team.see(team.do("new", quick=True, title="Say hello"))
    fake.commit({"other.txt": "x\n"})
    team.do("approve", id=change["id"], digest=change["gate"]["digest"])
    report = pending(team, team.poll(change)["head"])
    assert (broken(report), statuses(report["changes"])) == ([], ["governed"])


def test_a_sole_maintainer_adopts_nothing_and_overrides_nothing(team):
    fake = team.fake
    fake.protection_available = False
    deploy = {"deploy": {"runbook": "ship"}, "runbooks": {"ship": {"command": ["true"]}}}
    team.register("push", files={}, roles={"code_owner": "operator@example.com"}, **deploy)
    own = team.bring()
    fake.merge(number(own), "squash", by="robot")
    own = team.poll(own)
    report = team.audit()
    assert (broken(report), report["ok"]) == ([], True)
    assert [(row["change_id"], row["merged_by"]) for row in report["unapproved"]] == [(own["id"], "robot")]
    page = dossier(SimpleNamespace(call=team.do), own)
    assert all(words in page for words in ("robot merged it on GitHub", "The pr gate has no approval"))

    other = team.bring({"src/b.txt": "b\n"})
    fake.merge(number(other), "squash", by="colleague")
    other = team.poll(other)
    assert statuses(team.audit()["changes"]) == ["governed", "unverified"]
    assert [commit["standing"] for commit in other["gate"]["release"]["commits"]] == ["unverified", "governed"]


@soak
def test_a_sole_maintainer_merges_a_config_change(team):
    team.fake.protection_available = False
    team.register("push", files={"CODEOWNERS": "* @robot\n"})
    change = team.bring({".bobsled/config.yaml": json.dumps(team.world.config | {"checks": {"test": ["true"]}})})
    team.fake.merge(number(change), "rebase", by="robot")
    assert team.poll(change)["origin"] == "config"
    report = team.audit()
    assert (broken(report), report["ok"], len(report["unapproved"])) == ([], True, 1)
