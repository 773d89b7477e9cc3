"""Ways to get around an audit that do not touch a change's own chain."""

from datetime import datetime

import pytest

from bobsled.contracts.change import Landing
from bobsled.contracts.releases import Invocation, Release, Shipped
from bobsled.errors import BobsledError
from bobsled.git.history import history_of
from bobsled.project.signers import SIGNERS_PATH
from bobsled.records.adopting import adopt
from bobsled.records.adoptions import Adoption, write
from bobsled.records.audit import audit
from bobsled.records.render import LANDING, folder_of, record_file
from bobsled.records.signatures import sign
from bobsled.workflow.gates import Submit
from bobsled.workflow.releases import Override
from tests.support.audits import links, said, statuses
from tests.support.histories import OPERATOR, Target


def adopt_by_hand(target, *commits, key=None, at="2026-01-01T00:00:00Z"):
    """Without the checks of `repo adopt`."""
    adoption = Adoption(commits=commits, reason="Mine.", person=OPERATOR, at=datetime.fromisoformat(at))
    with history_of(target.path) as history:
        write(history, adoption.but(signature=key and sign(adoption.statement, str(key), may_ask=False)))


def claim_landing(target, change_id, base, commit):
    files = {f"{folder_of(change_id)}/{LANDING}": record_file("landing", Landing(commit=commit, base=base, done=True))}
    target.commit(files, parents=[commit], ref=f"refs/heads/bobsled-records/{change_id}")


@pytest.mark.parametrize("merges_the_target", [False, True])
def test_a_pull_request_cannot_pass_by_starting_before_bobsled_was_set_up(target, merges_the_target):
    early = target.git("rev-parse", f"{target.set_up}~")
    head = target.commit({"src/app.txt": "mine\n"}, parents=[early], ref="refs/heads/topic")
    if merges_the_target:
        tree = target.mirror.merge(head, target.tip).tree
        head = target.commit({}, parents=[head, target.tip], ref="refs/heads/topic", tree=tree)
    report = audit(target.path, "main..topic", pending=True)
    assert (report["ok"], set(statuses(report["bypasses"]))) == (False, {"ungoverned"})


def test_a_commit_cannot_point_the_audit_at_another_branch(target):
    target.git("branch", "clean", target.landed().commit)
    direct = target.configure({"src/app.txt": "mine\n"}, target_branch="clean")
    assert [bypass["commit"] for bypass in audit(target.path)["bypasses"]] == [direct]
    adopt(target.path, [direct], "We have moved.", None)
    assert audit(target.path)["range"] == "clean"


def test_a_range_that_is_the_wrong_way_round_does_not_pass(target):
    direct = target.commit({"a": "b"})
    with pytest.raises(BobsledError, match="wrong way round"):
        audit(target.path, f"{direct}..{target.set_up}")
    assert audit(target.path, "main..main")["ok"]


def test_commits_that_pose_as_one_rebase_cannot_appoint_their_own_adopter(tmp_path, new_key):
    (_, owners), (key, mine) = new_key("owner"), new_key("mine")
    target = Target(tmp_path / "t.git", {SIGNERS_PATH: f"owner@example.com {owners}"})
    first = target.commit({SIGNERS_PATH: f"{OPERATOR.email} {mine}"})
    last = target.commit({"src/app.txt": "mine\n", f"{folder_of('posing')}/change.json": "{}"})
    claim_landing(target, "posing", target.set_up, last)
    adopt_by_hand(target, last, key=key)
    assert not audit(target.path)["ok"]
    adopt_by_hand(target, first, last, key=key)
    assert not audit(target.path)["ok"]


def test_an_adoption_covers_only_the_commits_that_it_names(target):
    base = target.landed().commit
    target.commit({"src/app.txt": "never adopted\n"})
    broken = target.commit({f"{folder_of('broken')}/change.json": "{}"})
    adopt(target.path, [broken], "Read it.", None)
    claim_landing(target, "broken", base, broken)
    assert statuses(audit(target.path)["changes"]) == ["governed", "unverified"]


def test_an_adoption_with_an_impossible_date_stops_no_audit(tmp_path, new_key):
    key, public = new_key("mine")
    target = Target(tmp_path / "t.git", {SIGNERS_PATH: f"{OPERATOR.email} {public}"})
    adopt_by_hand(target, target.commit({"a": "b"}), key=key, at="9999-12-31T23:59:59-10:00")
    assert statuses(audit(target.path)["bypasses"]) == ["ungoverned"]


def test_a_local_landing_shelters_no_commit_before_it(target):
    made = target.start().verify().review().approve().push()
    target.commit({"src/app.txt": "for a while\n"})
    commit = target.commit({}, tree=target.git("rev-parse", f"{made.head}^{{tree}}"))
    made.change = made.change.but(landing=Landing(commit=commit, base=target.set_up, done=True), lands_on="github")
    made.keep_records()
    assert links(target) == {"landing"}


def test_a_signed_queued_approval_cannot_land_a_reverted_change_again(tmp_path, new_key):
    key, public = new_key("mine")
    target = Target(tmp_path / "t.git", {SIGNERS_PATH: f"{OPERATOR.email} {public}"})
    made = target.start(key=key).verify().review().approve(queue=True)
    approved = made.change
    made.merge()
    revert = target.commit({}, "Revert", tree=target.git("rev-parse", f"{target.set_up}^{{tree}}"))
    adopt(target.path, [revert], "It was harmful.", lambda said: sign(said, str(key), may_ask=False))
    assert audit(target.path)["ok"]

    binding = approved.candidate.binding.but(base=revert)
    receipts = tuple(receipt.but(binding=binding) for receipt in approved.receipts)
    again = tuple(receipt.but(id=f"{receipt.id}0") for receipt in receipts)
    made.change = approved.but(
        candidate=approved.candidate.but(binding=binding),
        receipts=(*(receipt.but(stale=True) for receipt in approved.receipts), *again),
    )
    target.commit(made.files | made.records())
    assert "had already landed" in said(target)
    assert links(target, f"{revert}..") == {"approval"}


def test_only_a_review_can_be_given_on_github(tmp_path):
    target = Target(tmp_path / "t.git", landing="github", roles={"code_owner": OPERATOR.email})
    made = target.start().verify().review("Unsafe.", waive=True)
    stranger = OPERATOR.but(email="", github="stranger")
    made.change = made.change.but(waivers=(made.change.waivers[0].but(person=stranger),))
    assert links(target, f"main..{made.push().head}", pending=True) == {"role"}


def test_a_later_commit_on_the_records_branch_cannot_unsay_a_release(tmp_path):
    target = Target(tmp_path / "t.git", deploy={"runbook": "ship"}, runbooks={"ship": {"command": "./ship"}})
    made = target.landed()
    landing = Landing(commit=made.commit, base=made.base, done=True)
    made.change = made.change.but(landing=landing, state="ready_to_deploy", stage="ready_to_deploy")
    run = Invocation(runbook="ship", digest="", command=("./ship",), arguments=(), commit=made.commit, target="live")
    stray = Shipped(commit=target.set_up, title="By hand", standing="ungoverned")
    made.release = Release(invocation=run, deployed=None, commits=(stray,), monitor_minutes=0)
    made.do(Submit()).do(Override("commits", "Read them."))
    made.do(Submit()).approve().receipt("deploy", name="ship", outcome="passed").keep_records()
    assert audit(target.path)["waivers"]

    branch = f"refs/heads/bobsled-records/{made.id}"
    parents, tree = [made.head, target.git("rev-parse", branch)], target.git("rev-parse", f"{made.head}^{{tree}}")
    target.commit({}, "A fast-forward", parents, branch, tree=tree)
    assert all(name in said(target) for name in ("-release.json", "-waiver.json", "-deploy-ship.json"))
