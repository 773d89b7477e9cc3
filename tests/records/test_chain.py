"""Each link of a change's chain, altered: crudely, and by a forger who also mends the index."""

import json

import pytest

from bobsled.contracts.base import digest, digest_bytes
from bobsled.contracts.identity import Person
from bobsled.records.audit import audit
from bobsled.records.render import folder_of
from bobsled.workflow.gates import lasting
from tests.support.audits import links, said, statuses
from tests.support.histories import CONFIG, OPERATOR, Target

STRANGER = Person(name="Stranger", email="stranger@example.com")


def approved(target, *args, **how):
    return target.start(*args, **how).verify().review().approve()


def edit(made, field, position=-1, **changes):
    items = list(getattr(made.change, field))
    items[position] = items[position].but(**changes)
    made.change = made.change.but(**{field: tuple(items)})


def reseal(made):
    """Make the pr gate's terms and digest fit the records again, as a thorough forger would."""
    change = made.change
    covered = {
        name: [r for r in getattr(change, name) if not getattr(r, "stale", False)]
        for name in ("receipts", "reviews", "waivers")
    }
    covered["approvals"] = change.approvals[:-1]
    terms = change.approvals[-1].terms.but(
        risk=change.risk, **{name: tuple(digest(lasting(r)) for r in records) for name, records in covered.items()}
    )
    edit(made, "approvals", terms=terms, digest=digest(terms))
    return made


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_honest_changes_of_every_origin_pass(tmp_path, object_format):
    target = Target(tmp_path / "target.git", object_format=object_format)
    target.landed()
    target.landed({"src/caf\udce9 \n.txt": "odd name\n"}, origin="branch")
    target.landed({".github/workflows/ci.yml": "on: push\n"})
    target.landed({".bobsled/config.yaml": json.dumps(CONFIG | {"checks": {"lint": "make lint"}})}, origin="config")
    target.landed()
    report = audit(target.path)
    assert [change["breaks"] for change in report["changes"]] == [[]] * 5
    assert [change["risk"] for change in report["changes"]] == ["routine", "routine", "high", "high", "routine"]
    assert (report["ok"], report["bypasses"], report["before_setup"]) == (True, [], 3)
    assert "consistent, not who wrote them" in report["statement"]


@pytest.mark.parametrize(
    ("part", "old", "new", "also"),
    [
        ("spec.md", b"The", b"Not the", {"artifact"}),
        ("a1-intent", b"Test Operator", b"Someone Else", {"approval"}),
        ("a4-pr", b"Test Operator", b"Someone Else", set()),
        ("check-test", b'"flaky":false', b'"flaky":true', {"receipt"}),
        ("v1-routine", b"Read.", b"Perfect.", {"review"}),
        ("plan.provenance", b"It works.", b"Anything goes.", {"artifact"}),
        ("review.md", b"approve", b"adore", set()),
        ("a4-pr", b"{", b"[", set()),
        ("a4-pr", b'"queued":false', b'"queued":"no"', set()),
        ("change.json", b'"format":1', b'"format":2', set()),
    ],
)
def test_an_altered_record(target, part, old, new, also):
    made = approved(target)
    made.merge({made.path(part): made.records()[made.path(part)].replace(old, new)})
    assert links(target) == {"records", *also}
    assert part in said(target)


def test_a_removed_or_added_record(target):
    made = approved(target)
    made.merge({made.path("check-test"): None, made.path("a4-pr").replace("a4", "a5"): b"{}"})
    assert "r1-check-test.json is missing" in said(target)
    assert "a5-pr.json was added" in said(target)
    assert "No passing receipt for: test" in said(target)


def test_code_cannot_hide_among_the_records(target):
    made = approved(target)
    index = json.loads(made.records()[made.path("change.json")])
    index["record"]["files"].append({"name": "run.py", "digest": digest_bytes(b"pass\n"), "stale": False})
    made.merge({made.path("change.json"): json.dumps(index), f"{folder_of(made.id)}/run.py": b"pass\n"})
    assert said(target) == "run.py is not the name of a record."


@pytest.mark.parametrize("path", ["src/app.txt", "src/back-door.txt"])
def test_an_altered_line_of_code(target, path):
    approved(target, {"src/app.txt": "two\n"}).merge({path: b"two!\n"})
    assert "content" in links(target)
    assert path in said(target)


def test_a_rewritten_artifact_with_its_provenance(target):
    made = approved(target)
    edit(made, "artifacts", 1, digest=made.change.artifacts[0].digest)
    made.merge()
    assert "spec.md is not the text that the spec approval a2 is for" in said(target)


def test_terms_that_do_not_hash_to_the_digest(target):
    made = approved(target)
    edit(made, "approvals", terms=made.change.approvals[-1].terms.but(commit="0" * 40))
    made.merge()
    assert said(target) == "The pr approval a4 has terms that do not hash to its gate's digest."


@pytest.mark.parametrize("gate", ["spec", "pr"])
def test_a_gate_that_nobody_approved(target, gate):
    made = approved(target)
    made.change = made.change.but(approvals=tuple(a for a in made.change.approvals if a.seat.gate != gate))
    (made if gate == "pr" else reseal(made)).merge()
    assert f"The {gate} gate has no" in said(target)


def test_records_copied_from_another_change(target):
    first, second = approved(target, {"src/app.txt": "two\n"}), approved(target, {"src/app.txt": "two\n"})
    second.change = first.change.but(id=second.id)
    second.texts = first.texts
    second.merge()
    assert f"was given at the pr gate of {first.id}" in said(target)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": "failed"}, "No passing receipt for: test"),
        ({"outcome": "skipped"}, "No passing receipt for: test"),
        ({"subject": "task"}, "No passing receipt for: test"),
        ({"subject": "unfixed"}, "No passing receipt for: test"),
        ({"argv": ("true",)}, "ran another command"),
        ({"exit_code": 2}, "passed, with exit status 2"),
    ],
)
def test_a_receipt_that_does_not_show_the_check_passing(target, changes, message):
    made = approved(target)
    edit(made, "receipts", 0, **changes)
    reseal(made).merge()
    assert links(target) == {"receipt"}
    assert message in said(target)


def test_a_receipt_of_another_tree(target):
    made = approved(target)
    edit(made, "receipts", 0, binding=made.binding.but(content="0" * 40))
    reseal(made).merge()
    assert "bound to something other than the candidate" in said(target)


def test_the_bases_config_says_which_checks_and_rules_are_needed(tmp_path):
    checks = {"test": "make test", "web": {"run": "npm test", "paths": "web"}, "lint": "make lint"}
    target = Target(tmp_path / "t.git", {".bobsled/policies/small.yaml": "rule: {max_changed_files: 9}"}, checks=checks)
    target.landed()
    assert links(target) == set()
    made = approved(target)
    candidate = made.change.candidate.but(checks=made.change.candidate.checks[:2], rules=())
    receipts = tuple(r for r in made.change.receipts if r.name not in ("lint", "small"))
    made.change = made.change.but(candidate=candidate, receipts=receipts)
    reseal(made).merge()
    assert said(target) == "The diff breaks these policies: small. No passing receipt for: lint."


def test_landing_on_another_base_than_was_verified(target):
    made = approved(target).push()
    target.landed()
    made.merge_on_github("merge")
    assert links(target) == {"base"}


def test_a_queued_approval_stands_on_a_moved_target_and_an_exact_one_does_not(target):
    for queued in (True, False):
        made = target.start().verify().review().approve(queue=True)
        target.landed()
        made.verify().review()
        edit(made, "approvals", queued=queued)
        made.merge()
        assert links(target) == (set() if queued else {"approval", "receipt"})


def test_waivers_are_listed_and_a_finding_cannot_just_go(target):
    def with_waivers():
        return target.start().verify("failed").receipt(subject="target", name="test", outcome="failed").waive("test")

    made = with_waivers().review("It leaks.", waive=True).approve().merge()
    report = audit(target.path)
    assert report["ok"]
    assert [(w["change_id"], w["name"], w["reason"]) for w in report["waivers"]] == [
        (made.id, name, "Known, and tracked.") for name in ("test", "f1")
    ]
    forgeries = {
        "Findings are open: f1": lambda c: c.but(waivers=c.waivers[:1]),
        "which the records now lack": lambda c: c.but(findings=()),
        "No review of a changed patch resolved f1": lambda c: c.but(findings=(c.findings[0].but(resolved_by="v1"),)),
    }
    for message, forge in forgeries.items():
        made = with_waivers().review("It leaks.", waive=True).approve()
        made.change = forge(made.change)
        reseal(made).merge()
        assert message in said(target)


def test_a_review_of_another_patch_or_none(target):
    made = approved(target)
    edit(made, "reviews", patch="0" * 64)
    reseal(made).merge()
    assert said(target) == "The review v1 is of another patch, or of other artifacts."
    made = approved(target)
    made.change = made.change.but(reviews=())
    reseal(made).merge()
    assert links(target) == {"review"}


def test_independence_is_recomputed_whatever_the_labels_and_authors_say(target):
    made = approved(target, risk="high")
    edit(made, "attempts", 0, families=("claude",))
    made.merge()
    assert made.change.reviews[-1].independent
    assert links(target) == {"independence"}
    assert "security_review v2" in said(target)
    assert "both of the claude family" in said(target)


def test_risk_and_origin_follow_from_the_real_diff(target):
    made = approved(target, {"CODEOWNERS": "* @me\n"}, origin="branch")
    made.change = made.change.but(risk="routine", reviews=made.change.reviews[:1])
    reseal(made).merge()
    assert links(target) == {"risk"}
    made = approved(target, origin="branch")
    made.change = made.change.but(origin="config")
    made.merge()
    assert "recorded as a config change" in said(target)


def test_roles_are_the_bases_and_not_the_changes_own(tmp_path):
    target = Target(tmp_path / "t.git", roles={"code_owner": OPERATOR.email.upper()})
    target.landed()
    assert links(target) == set()
    own = json.dumps(CONFIG | {"roles": {"code_owner": STRANGER.email}})
    made = approved(target, {".bobsled/config.yaml": own}, origin="config")
    edit(made, "approvals", person=STRANGER)
    made.merge()
    assert links(target) == {"role"}
    assert "that seat belongs to code_owner (OPERATOR@EXAMPLE.COM)" in said(target)


def test_a_role_that_changed_hands_while_the_change_was_under_way(tmp_path):
    target = Target(tmp_path / "t.git", roles={"product_owner": OPERATOR.email})
    made = target.start()
    target.landed(
        {".bobsled/config.yaml": json.dumps(CONFIG | {"roles": {"product_owner": "b@example.com"}})}, origin="config"
    )
    made.verify().review().approve().merge()
    changes = audit(target.path)["changes"]
    assert statuses(changes) == ["governed"] * 2
    assert ["no longer held that seat" in note for note in changes[-1]["notes"]] == [True, True]


def test_settings_that_come_from_variables_are_named_as_unchecked(tmp_path):
    checks = {"test": {"run": "make ${GOAL}", "timeout_minutes": "${N}"}, "web": {"run": "x", "paths": "${WEB}"}}
    target = Target(tmp_path / "t.git", checks=checks, roles={"code_owner": "${OWNER}"})
    target.variables = {"GOAL": "test", "N": "5", "WEB": "web", "OWNER": OPERATOR.email}
    target.landed()
    (change,) = audit(target.path)["changes"]
    assert change["breaks"] == []
    assert change["notes"] == [
        "Not checked against checks.web, roles.code_owner, whose values the repository does not give."
    ]
