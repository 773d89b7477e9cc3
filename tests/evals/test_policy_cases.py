"""Cases that a config must allow or refuse, judged with no model and no write."""

import json

import pytest

CASES = ".bobsled/evals/policies.yaml"
LOCKED = {".bobsled/policies/db.yaml": "rule: {locked_paths: [db]}"}
OWN = """
- name: a released migration is locked
  edits: {db/1.sql: {before: a, after: b}}
  expect: refused
- name: a new migration is allowed
  edits: {db/2.sql: {after: b}}
  expect: allowed
- name: only the lead approves code
  approves: {code_owner: other@example.com}
  expect: refused
"""


def failed(world, status):
    return [case["name"] for case in world.bob("eval", "policies", status=status)["cases"] if not case["passed"]]


def test_the_defaults_pass_with_no_control_plane_and_no_write(world):
    world.configure(trust=False)
    assert failed(world, 0) == []
    assert (world.home.exists(), world.git("status", "--porcelain", "--ignored")) == (False, "")


def test_a_loosened_config_fails_a_shipped_case_until_the_repository_replaces_it(world):
    name = "a high-risk change is not reviewed by its author's family"
    world.configure(trust=False, independence={"high_risk_review": {"different_model_family_from_author": False}})
    assert name in failed(world, 1)
    pairs = {"author": "claude/claude-sonnet-4-5", "reviewer": "copilot/claude-opus-4-5"}
    world.commit({CASES: json.dumps([{"name": name, "risk": "high", **pairs, "expect": "allowed"}])})
    assert failed(world, 1) == ["a high-risk change is not reviewed by an unknown model"]


def test_own_cases_follow_the_policies_and_roles(world):
    world.configure(trust=False)
    world.commit({CASES.replace("yaml", "yml"): OWN})
    assert failed(world, 1) == ["a released migration is locked", "only the lead approves code"]
    world.commit(LOCKED)
    world.configure(trust=False, roles={"code_owner": ["lead@example.com"]})
    assert failed(world, 0) == []


def test_a_config_change_that_breaks_an_own_case_is_blocked(world):
    world.register(LOCKED | {CASES: OWN.partition("- name: only")[0]})
    world.commit_on("loose", {".bobsled/policies/db.yaml": "text: Be careful."})
    change = world.blocked("config", world.new("--branch", "loose", "--author", "person"))
    assert '"a released migration is locked" fails' in change["blocked"]["message"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- name: says nothing", "needs `expect`"),
        ("- {name: a, expect: allowed}\n- {name: a, expect: allowed}", "line 2"),
    ],
)
def test_a_bad_case_is_located(world, text, words):
    world.configure(trust=False)
    world.commit({CASES: text})
    assert words in world.error("eval", "policies", status=2)["message"]


def test_a_rule_in_a_json_policy_holds(world):
    world.configure(trust=False, roles={"code_owner": ["lead@example.com"]})
    world.commit({CASES: OWN, ".bobsled/policies/db.json": '{"rule": {"locked_paths": ["db"]}}'})
    assert failed(world, 0) == []
