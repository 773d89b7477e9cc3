"""Where changes landed, what bypassed Bobsled, adoptions, ranges, clones and pull requests."""

import json
import subprocess

import pytest

from bobsled.contracts.change import Landing
from bobsled.contracts.releases import Invocation, Release, Shipped
from bobsled.errors import BobsledError
from bobsled.records.adopting import adopt
from bobsled.records.audit import audit
from bobsled.records.judge import FETCH_RECORDS
from bobsled.records.survey import standings
from bobsled.workflow.gates import Submit
from bobsled.workflow.guards import NO_PR_APPROVAL
from bobsled.workflow.releases import Override
from tests.support.audits import links, said, statuses
from tests.support.histories import CONFIG, OPERATOR, Target

METHODS = ("merge", "squash", "rebase")


@pytest.fixture
def hub(tmp_path):
    return Target(tmp_path / "hub.git", landing="github")


def pushed(target, **how):
    return target.start(**how).verify().review().push()


def clone(target, *options):
    folder = target.path.with_name("clone")
    subprocess.run(["git", "clone", "-q", *options, f"file://{target.path}", folder], check=True)
    return folder


def test_a_bypass_fails_the_audit_until_it_is_adopted_and_clones_know(target):
    target.landed()
    direct = target.commit({"src/app.txt": "hotfix\n"}, "Hotfix\n\nBobsled-Change: change-0001\n")
    target.landed()
    report = audit(target.path)
    assert (report["ok"], statuses(report["changes"])) == (False, ["governed"] * 2)
    assert [(b["commit"], b["subject"], b["status"]) for b in report["bypasses"]] == [(direct, "Hotfix", "ungoverned")]
    assert audit(target.path, f"{direct}..")["ok"]
    assert audit(target.path, f"{direct}~")["ok"]

    adopt(target.path, [direct[:8]], "The site was down.", None)
    report = audit(clone(target))
    assert (report["ok"], statuses(report["bypasses"])) == (True, ["adopted"])
    assert report["bypasses"][0]["adoption"]["reason"] == "The site was down."
    assert report["bypasses"][0]["adoption"]["person"] == str(OPERATOR)


def test_only_a_bypass_or_a_broken_change_can_be_adopted(target):
    made, direct = target.landed(), target.commit({"a": "b"})
    adopt(target.path, [direct], "Fine.", None)
    refusals = {
        made.commit: "its records hold", target.set_up: "before Bobsled", made.head: "not on the first-parent line",
        direct: "already adopted", "--all": "not a commit",
    }  # fmt: skip
    for name, message in refusals.items():
        with pytest.raises(BobsledError, match=message):
            adopt(target.path, [name], "Why not.", None)


def test_a_commit_cannot_appoint_the_person_who_adopts_it(tmp_path):
    target = Target(tmp_path / "t.git", roles={"code_owner": "owner@example.com"})
    coup = target.configure(roles={"code_owner": OPERATOR.email})
    with pytest.raises(BobsledError, match="that seat belongs to code_owner"):
        adopt(target.path, [coup], "Mine now.", None)
    assert not audit(target.path)["ok"]


def test_a_later_edit_of_landed_records_is_caught_even_inside_another_change(target):
    first = target.landed()
    target.commit({first.path("spec.md"): "What we wish we had said.\n"})
    (bypass,) = audit(target.path)["bypasses"]
    assert (bypass["status"], bypass["edits_records_of"]) == ("ungoverned", (first.id,))
    target.start().verify().review().approve().merge({first.path("intent.md"): b"Other.\n"})
    assert said(target) == f"It also changes the records of {first.id}."


def test_removing_the_config_does_not_make_later_commits_innocent(target):
    target.commit({}, tree=target.git("rev-parse", "main~^{tree}"))
    target.commit({"a": "b"})
    assert statuses(audit(target.path)["bypasses"]) == ["ungoverned"] * 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("origin", ["intent", "branch"])
def test_landings_on_github_after_a_clean_move_of_the_target(hub, method, origin):
    slow = pushed(hub, origin=origin).approve_on_github()
    pushed(hub).approve_on_github().merge_on_github(method).record_landing()
    slow.verify().review().approve_on_github().merge_on_github(method).record_landing(merged_by="code-owner")
    report = audit(clone(hub))
    assert [change["breaks"] for change in report["changes"]] == [[], []]
    assert (report["ok"], report["bypasses"], report["range"]) == (True, [], "origin/main")
    assert report["changes"][-1]["approvals"][-1] | {"id": ""} == {
        "id": "",
        "gate": "pr",
        "person": "@code-owner",
        "proof": "github",
    }
    assert statuses(audit(hub.path, "main~..main")["changes"]) == ["governed"]


@pytest.mark.parametrize("method", METHODS)
def test_a_merge_on_a_moved_target_that_was_not_verified_again(hub, method):
    made = pushed(hub).approve_on_github()
    direct = hub.commit({"a": "b"})
    made.merge_on_github(method).record_landing()
    assert links(hub) == {"base"}
    assert [bypass["commit"] for bypass in audit(hub.path)["bypasses"]] == [direct]


def test_a_merge_queue_may_put_the_same_patch_on_a_later_commit(hub):
    first, second = pushed(hub).approve_on_github(), pushed(hub).approve_on_github()
    first.merge_on_github("squash").record_landing()
    second.merge_on_github("squash").record_landing(verified="before_queue")
    report = audit(hub.path)
    assert report["ok"]
    assert f"verified on {hub.set_up[:12]}" in report["changes"][-1]["notes"][0]


def test_what_was_unmet_is_a_break_until_any_of_its_commits_is_adopted(hub):
    made = pushed(hub).merge_on_github("rebase").record_landing(merged_by="admin", unmet=("Nobody approved it.",))
    assert "It was merged by admin with this unmet: Nobody approved it." in said(hub)
    assert adopt(hub.path, ["main~"], "Read afterwards.", None)["changes"] == [made.id]
    report = audit(hub.path)
    assert (report["ok"], statuses(report["changes"])) == (True, ["adopted"])
    assert [s.status for s in standings(hub.path, hub.set_up, hub.tip, {})] == ["adopted"] * 2


@pytest.mark.parametrize("method", METHODS)
def test_a_missing_records_branch_names_the_fetch_that_mends_it(hub, method):
    pushed(hub, origin="branch").approve_on_github().merge_on_github(method).record_landing()
    folder = clone(hub, "--single-branch")
    report = audit(folder)
    ((found,),) = (change["breaks"] for change in report["changes"])
    assert (report["ok"], report["bypasses"], found["link"]) == (False, [], "missing_records")
    assert FETCH_RECORDS in found["message"]
    subprocess.run(FETCH_RECORDS, shell=True, cwd=folder, check=True)
    assert audit(folder)["ok"]


def test_the_records_branch_cannot_rewrite_what_landed(hub):
    made = pushed(hub).approve_on_github().merge_on_github("squash")
    made.change = made.change.but(reviews=(made.change.reviews[0].but(summary="Perfect."),))
    made.record_landing()
    assert "evidence/v1-routine_review.json is not as it landed" in said(hub)


def test_a_github_approval_counts_only_where_changes_land_on_github(target):
    made = target.start(lands_on="github").verify().review()
    made.change = made.change.but(base=target.git("rev-parse", f"{target.set_up}~"))
    made.push().approve_on_github().merge_on_github("squash").record_landing()
    assert links(target) == {"landing"}


def test_a_deploy_needs_a_release_approval_of_the_landed_commit(tmp_path):
    target = Target(tmp_path / "t.git", deploy={"runbook": "ship"}, runbooks={"ship": {"command": "./ship"}})
    made = target.landed()
    landing = Landing(commit=made.commit, base=made.base, done=True)
    landed = made.change = made.change.but(landing=landing, state="ready_to_deploy", stage="ready_to_deploy")
    run = Invocation(runbook="ship", digest="", command=("./ship",), arguments=(), commit=made.commit, target="live")
    stray = Shipped(commit=target.set_up, title="By hand", standing="ungoverned")
    made.release = Release(invocation=run, deployed=None, commits=(stray,), monitor_minutes=0)
    made.do(Submit()).do(Override("commits", "Read them."))
    made.do(Submit()).approve().receipt("deploy", name="ship", outcome="passed").keep_records()
    assert audit(target.path)["ok"]
    assert audit(target.path)["changes"][0]["approvals"][-1]["gate"] == "release"
    assert [(waiver["kind"], waiver["name"]) for waiver in audit(target.path)["waivers"]] == [("commit", target.set_up)]
    made.change = made.change.but(approvals=landed.approvals)
    made.keep_records()
    assert said(target) == "It was deployed with no release approval."


def test_standings_in_a_directory_without_the_records_branches(hub):
    good = pushed(hub).approve_on_github().merge_on_github("rebase").record_landing()
    direct, adopted = hub.commit({"a": "b"}), hub.commit({"a": "c"})
    bad = pushed(hub).merge_on_github("squash").record_landing(unmet=("Nobody approved it.",))
    unknown = pushed(hub).approve_on_github().merge_on_github("merge").record_landing()
    branch = adopt(hub.path, [adopted], "Fine.", None)["branch"]
    mirror, landings = clone(hub, "--bare", "--single-branch"), {m.id: m.change.landing for m in (good, bad)}
    subprocess.run(["git", "fetch", "-q", hub.path, f"{branch}:{branch}"], cwd=mirror, check=True)
    found = standings(mirror, hub.set_up, hub.tip, landings)
    assert [(standing.status, standing.change_id) for standing in found] == [
        ("governed", good.id), ("governed", good.id), ("ungoverned", None), ("adopted", None), ("unverified", bad.id),
        ("unverified", unknown.id),
    ]  # fmt: skip
    assert found[2].commit.id == direct


def test_a_shallow_clone_is_refused_unless_the_range_lies_within_it(target):
    for _ in range(3):
        target.landed()
    folder = clone(target, "--depth=3")
    with pytest.raises(BobsledError, match="git fetch --unshallow"):
        audit(folder)
    assert statuses(audit(folder, "main~2..main")["changes"]) == ["governed"] * 2


def test_bad_input_is_named(target, tmp_path):
    for revisions, message in {"a...b": "not a range", "nope": "not a commit", "main~": "has never had"}.items():
        with pytest.raises(BobsledError, match=message):
            audit(target.path, revisions)
    with pytest.raises(BobsledError, match="not a Git repository"):
        audit(tmp_path)


def test_the_default_is_the_configs_target_whatever_is_checked_out(tmp_path):
    target = Target(tmp_path / "t.git", target_branch="next")
    target.commit({"a": "b"}, ref="refs/heads/next")
    assert audit(clone(target))["range"] == "origin/next"


def test_a_tag_cannot_stand_in_for_the_target(target):
    target.git("tag", "main", target.tip)
    target.commit({"a": "b"})
    assert not audit(target.path)["ok"]


def test_a_pull_request_needs_all_but_the_pr_approval(hub):
    made = pushed(hub)
    hub.commit({"a": "b"})
    assert links(hub, f"main..{made.head}", pending=True) == set()
    made.push({"src/app.txt": b"slipped in\n"})
    assert "content" in links(hub, f"main..{made.head}", pending=True)
    unreviewed = hub.start().verify().push()
    assert links(hub, f"main..{unreviewed.head}", pending=True) == {"review"}
    stranger = hub.commit({"a": "c"}, ref="refs/heads/stranger")
    assert statuses(audit(hub.path, f"main..{stranger}", pending=True)["bypasses"]) == ["ungoverned"]


def test_the_pull_request_that_sets_bobsled_up_passes(target):
    target.commit({".github/workflows/bobsled-audit.yml": "name: Bobsled\n"})
    assert audit(target.path, f"{target.set_up}~..main", pending=True)["ok"]


@pytest.mark.parametrize("method", METHODS)
def test_a_merge_group_is_judged_by_its_patches(hub, method):
    first, second, base = pushed(hub), pushed(hub), hub.tip
    first.merge_on_github(method)
    second.merge_on_github(method)
    for start in (base, first.commit):
        report = audit(hub.path, f"{start}..main", pending=True)
        assert report["ok"]
        assert "No receipt here" in report["changes"][-1]["notes"][0]
    third = pushed(hub)
    base = hub.commit({".bobsled/config.yaml": json.dumps(CONFIG | {"landing": "github", "checks": {"new": "x"}})})
    third.merge_on_github(method)
    assert links(hub, f"{base}..main", pending=True) == {"policy", "receipt"}


def test_a_merge_group_takes_newer_evidence_from_the_records_branch(hub):
    made = pushed(hub)
    base = hub.configure(landing="github", checks={"new": "x"})
    made.verify().review().approve_on_github().keep_records()
    assert links(hub, f"main..{made.head}", pending=True) == set()
    made.merge_on_github("squash")
    assert links(hub, f"{base}..main", pending=True) == set()


@pytest.mark.parametrize("text", ["first\n\n\n\nsecond\n", "a\n\n\n\nsecond\n", "first\n\nmore\n\nsecond\n"])
def test_of_two_edits_to_one_file_a_queue_may_land_only_the_clean_merge(tmp_path, text):
    hub = Target(tmp_path / "hub.git", {"src/f": "a\n\n\n\nb\n"}, landing="github")
    first, second = pushed(hub, files={"src/f": "first\n\n\n\nb\n"}), pushed(hub, files={"src/f": "a\n\n\n\nsecond\n"})
    first.approve_on_github().merge_on_github("squash").record_landing()
    second.commits.append(({"src/f": text}, ""))
    second.approve_on_github().merge_on_github("squash").record_landing(verified="by_queue")
    clean = text == "first\n\n\n\nsecond\n"
    assert links(hub) == (set() if clean else {"content"})
    assert audit(hub.path)["changes"][-1]["verified"] == ("by_queue" if clean else "no")


@pytest.mark.parametrize(
    ("codeowners", "role", "landing", "governed"),
    [
        (None, None, {}, True),
        ("* @Alone\n", [OPERATOR.email, "@alone"], {"merger_email": OPERATOR.email}, True),
        ("* @alone\n/elsewhere/ @other\n", None, {}, False),
        ("* @org/team\n", None, {}, False),
        ("* other\n", None, {}, False),
        (None, ["@alone", "@other"], {}, False),
        (None, [OPERATOR.email], {}, False),
        (None, ["${OWNER}"], {}, False),
        (None, None, {"merged_by": None}, False),
        (None, None, {"verified": "before_queue"}, False),
        (None, None, {"unmet": (NO_PR_APPROVAL, "A check had not passed.")}, False),
    ],
)
def test_only_a_sole_maintainer_may_merge_without_an_approval(tmp_path, codeowners, role, landing, governed):
    files, roles = codeowners and {"CODEOWNERS": codeowners}, {"code_owner": role} if role else {}
    hub = Target(tmp_path / "hub.git", files, landing="github", roles=roles)
    hub.variables = {"OWNER": "@alone"}
    made = pushed(hub).merge_on_github("squash")
    made.record_landing(**{"merged_by": "alone", "unmet": (NO_PR_APPROVAL,)} | landing)
    report = audit(hub.path)
    assert (report["ok"], [merge["merged_by"] for merge in report["unapproved"]]) == (governed, ["alone"] * governed)
    (by_the_ledger,) = standings(hub.path, hub.set_up, hub.tip, {made.id: made.change.landing})
    assert by_the_ledger.status == ("governed" if governed else "unverified")


def test_the_number_of_processes_does_not_grow_with_the_history(hub, monkeypatch):
    started, counts, popen = [], [], subprocess.Popen.__init__
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *args, **how: started.append(1) or popen(*args, **how))
    for methods in (METHODS[:1], METHODS):
        for method in methods:
            pushed(hub).approve_on_github().merge_on_github(method).record_landing()
        started.clear()
        assert audit(hub.path)["ok"]
        counts.append(len(started))
    assert counts[0] == counts[1] > 0
