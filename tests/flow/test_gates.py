"""Approvals are bound to digests and roles, and whatever changes reopens the right gate."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.world import fresh, plan, roles


def record(change, name):
    return f".bobsled/changes/{change['id']}/{name}"


def test_a_plan_sent_back_stays_at_its_gate_through_a_restart_and_two_resumes(world):
    world.script(implementation_plan=[{}, {"when": "Own the docs too", **plan("src", "docs")}])
    first = world.register().reach("plan")
    world.rework(first, "Own the docs too")
    world.wait(first)
    world.crash()
    world.bob("resume", first["id"])
    change = world.bob("resume", first["id"])
    assert change["state"] == "awaiting_plan_approval"
    assert change["tasks"][0]["owned_paths"] == ["src", "docs"]
    assert "build" not in roles(change)
    assert [approval["gate"] for approval in change["approvals"]] == ["intent", "spec"]


def test_rework_at_the_pr_gate_makes_evidence_stale_until_it_is_redone(world):
    world.script(build=[{}, {"when": "Shout it", "sh": "sleep 1; echo HELLO > src/greeting.txt"}])
    before = world.register().reach("pr")
    sent = world.rework(before, "Shout it")
    assert (sent["gate"], fresh(sent["receipts"]), fresh(sent["reviews"])) == (None, [], [])
    world.error("approve", before["id"], "--digest", before["gate"]["digest"], status=3)
    after = world.wait(before)
    assert [receipt["kind"] for receipt in fresh(after["receipts"])] == ["check", "review"]
    assert {receipt["commit"] for receipt in fresh(after["receipts"])}.isdisjoint(
        r["commit"] for r in before["receipts"]
    )
    assert (roles(after).count("routine_review"), after["rounds_used"], after["run"]) == (2, 0, 2)


def test_an_intent_sent_back_reopens_on_the_edited_digest_after_a_restart(world):
    world.script(capture_intent={"sh": "sleep 60"})
    first = world.register().new("--intent", "-", stdin="First try.")
    world.rework(first, "Too vague.")
    world.crash()
    change = world.bob("edit", first["id"], "intent", "--file", "-", stdin="Second try.")
    assert change["gate"]["name"] == "intent"
    assert change["gate"]["digest"] != first["gate"]["digest"]
    assert world.git("show", f"{change['gate']['commit']}:{record(change, 'intent.md')}") == "Second try."
    assert world.reach("spec", change)["attempts"][-1]["outcome"] == "succeeded"


def test_editing_the_spec_voids_its_approval_and_all_later_ones(world):
    at_pr = world.register().reach("pr")
    change = world.bob("edit", at_pr["id"], "spec", "--file", "-", stdin="It must also wave.")
    assert change["gate"]["name"] == "spec"
    assert [approval["gate"] for approval in fresh(change["approvals"])] == ["intent"]
    assert [artifact["name"] for artifact in fresh(change["artifacts"])] == ["intent", "spec"]
    assert fresh(change["receipts"]) == []
    change = world.reach("pr", change)
    assert "It must also wave." in world.prompt(change["attempts"][-1])
    assert roles(change).count("routine_review") == 2


def test_a_plan_edited_by_hand_voids_its_approval_and_stays_recoverable(world):
    at_pr = world.register().reach("pr")
    text = world.git("show", f"{at_pr['branch']}:{record(at_pr, 'plan.md')}").replace("- src", "- src\n  - lib")
    edit = world.commit_on(at_pr["branch"], {record(at_pr, "plan.md"): f"My own words.\n{text}\n"})
    refused = world.error("approve", at_pr["id"], "--digest", at_pr["gate"]["digest"], status=3)
    assert refused["code"] == "stale_digest"
    change = world.wait(at_pr)
    assert (change["gate"]["name"], change["tasks"][0]["owned_paths"]) == ("plan", ["src", "lib"])
    assert [approval["gate"] for approval in fresh(change["approvals"])] == ["intent", "spec"]

    world.rework(change, "Plan again.")
    change = world.wait(change)
    assert "My own words." in world.prompt(change["attempts"][-1])
    assert "My own words." not in world.git("show", f"{change['branch']}:{record(change, 'plan.md')}")
    world.git("merge-base", "--is-ancestor", edit, change["branch"])


def test_a_digest_is_never_valid_twice(world):
    first = world.register().new("--intent", "-", stdin="One.")
    world.bob("edit", first["id"], "intent", "--file", "-", stdin="Two.")
    again = world.bob("edit", first["id"], "intent", "--file", "-", stdin="One.")
    assert world.error("approve", first["id"], "--digest", first["gate"]["digest"], status=3)["code"] == "stale_digest"
    world.error("approve", first["id"], "--digest", again["gate"]["digest"][:11], status=2)
    world.error("approve", first["id"], status=2)
    approved = world.bob("approve", first["id"][:6], "--digest", again["gate"]["digest"][:12].upper())
    assert len(approved["approvals"]) == 1


def test_racing_approvals_record_one(world):
    change = world.register().reach("intent")
    with ThreadPoolExecutor(6) as pool:
        runs = pool.map(lambda _: world.run("approve", change["id"], "--digest", change["gate"]["digest"]), range(6))
    assert sorted(run.returncode for run in runs) == [0, 3, 3, 3, 3, 3]
    assert len(world.wait(change)["approvals"]) == 1


@pytest.mark.parametrize("named", [".bobsled/policies/Privacy.md", "the one about names"])
def test_a_gate_belongs_to_its_role_and_a_policy_conflict_to_its_owner(world, named):
    concern = {"message": "It logs names.", "policy": named}
    world.script(design_spec={"output": {"markdown": "Log names.", "concerns": [concern]}})
    policy = {".bobsled/policies/privacy.md": "---\nowner: privacy@example.com\n---\nNever log names."}
    change = world.register(policy, roles={"product_owner": ["Product@example.com"]}).reach("intent")
    assert world.bob("inbox")["changes"] == []
    assert world.error("approve", change["id"], "--digest", change["gate"]["digest"], status=3)["code"] == "role"
    world.error("reject", change["id"], "--digest", change["gate"]["digest"], "--reason", "No.", status=3)

    world.git("config", "user.email", "product@example.com")
    assert len(world.bob("inbox")["changes"]) == 1
    change = world.approve(world.reach("spec", change))
    assert "Never log names." in world.prompt(change["attempts"][1])
    assert (change["state"], change["gate"]["waits_for"][0]["policy"]) == ("awaiting_spec_approval", "privacy")
    world.git("config", "user.email", "privacy@example.com")
    assert world.approve(change)["state"] == "planning"


def test_reject_ends_the_change_and_lands_nothing(world):
    base = world.register().git("rev-parse", "main")
    change = world.reach("pr")
    world.bob("reject", change["id"], "--digest", change["gate"]["digest"], "--reason", "Not wanted.")
    assert world.wait(change, status=1)["state"] == "cancelled"
    world.error("approve", change["id"], "--digest", change["gate"]["digest"], status=3)
    world.error("resume", change["id"], status=3)
    assert world.git("rev-parse", "main") == base


def test_a_persons_code_commit_adds_an_author_and_is_verified(world):
    at_pr = world.register().reach("pr")
    world.commit_on(at_pr["branch"], {"src/extra.txt": "more\n"})
    change = world.wait(at_pr)
    assert change["gate"]["digest"] != at_pr["gate"]["digest"]
    assert "Test Operator <operator@example.com>" in change["authors"]
    assert roles(change).count("routine_review") == 2
    assert "+more" in world.bob("diff", change["id"])["diff"]


def test_an_approval_forged_by_a_person_is_refused(world):
    change = world.register().reach("spec")
    accepted = change["head"]
    world.commit_on(change["branch"], {record(change, "approvals/a2-spec.json"): "{}"})
    assert "a2-spec.json" in world.blocked("records", change)["blocked"]["message"]
    world.git("branch", "-f", change["branch"], accepted)
    assert world.bob("resume", change["id"])["gate"]["name"] == "spec"


def test_a_risky_diff_reopens_the_plan_gate_for_the_technical_lead(world):
    world.script(build={"sh": "mkdir -p src/auth; echo key > src/auth/login.txt"})
    world.register(risk={"high_paths": ["src/auth/**"]})
    change = world.reach("plan")
    assert change["gate"]["role"] == "engineer"
    change = world.wait(world.approve(change))
    assert (change["risk"], change["gate"]["name"], change["gate"]["role"]) == ("high", "plan", "technical_lead")
    change = world.reach("pr", change)
    assert roles(change)[3:] == ["build", "routine_review", "security_review"]
    world.error("approve", change["id"], "--digest", change["gate"]["digest"], "--queue", status=3)


def test_a_builder_that_needs_a_path_reopens_the_plan_gate(world):
    asks = {"output": {"summary": "The README is wrong too.", "needs_paths": ["README.md"]}}
    world.script(build=[asks, {"when": "- README.md", "sh": "echo Greets. > README.md"}])
    change = world.wait(world.approve(world.register().reach("plan")))
    assert (change["gate"]["name"], change["tasks"][0]["owned_paths"]) == ("plan", ["src", "README.md"])
    change = world.reach("pr", change)
    assert world.bob("diff", change["id"])["paths"] == ["README.md", "src/greeting.txt"]
    assert change["rounds_used"] == 0
