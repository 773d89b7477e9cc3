"""Scope, families and independence, as pure functions."""

import pytest

from bobsled.contracts.config import Config, HighRiskIndependenceRule
from bobsled.contracts.identity import Author, Person
from bobsled.contracts.outputs import parse_output
from bobsled.workflow.families import families_of, family_of
from bobsled.workflow.independence import breaches
from bobsled.workflow.scope import trespasses

CONFIG = Config.model_validate({"runbooks": {"ship": {"command": ["./deploy.sh"]}}, "families": {"acme": "acme-*"}})


@pytest.mark.parametrize(
    ("path", "owned", "allowed"),
    [
        ("src/a/b.py", "src", True),
        ("src2/a.py", "src", False),
        ("src/a.py", "src/*.py", True),
        ("src/a/b.py", "src/*.py", False),
        ("a.py", "**/*.py", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("uv.lock", "pyproject.toml", True),
        ("Cargo.lock", "crates/core/Cargo.toml", True),
        ("web/package-lock.json", "package.json", False),
        (".github/workflows/ci.yml", ".github/**", False),
        (".github/workflows/ci.yml", ".github/workflows/ci.yml", True),
        ("docs/AGENTS.md", "docs", False),
        (".Bobsled/config.yaml", ".", False),
        ("src/.gitattributes", "src", False),
        ("deploy.sh", "*.sh", False),
    ],
)
def test_what_a_plan_owns(path, owned, allowed):
    assert (trespasses([path], (owned,), CONFIG) == {}) is allowed


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("sonnet", "claude"),
        ("us.anthropic.claude-opus-4-5-v1:0", "claude"),
        ("openai/GPT-5.5", "gpt"),
        ("o3-mini", "gpt"),
        ("acme-large", "acme"),
        ("claude/gpt-5", None),
        ("<synthetic>", None),
    ],
)
def test_families(model, family):
    assert family_of(model, CONFIG) == family


def test_a_vendors_own_endpoint_names_the_family_and_one_unknown_model_spoils_the_set():
    assert families_of((), "claude", CONFIG) == ("claude",)
    assert families_of((), None, CONFIG) is None
    assert families_of(("gpt-5", "mystery"), None, CONFIG) is None


def agent(harness, *families):
    return Author(kind="agent", runner=harness, harness=harness, families=families or None)


@pytest.mark.parametrize(
    ("authors", "independent"),
    [
        ((agent("codex", "gpt"),), True),
        ((Author(kind="person", person=Person(name="A", email="a@example.com")),), True),
        ((agent("codex", "gpt"), agent("copilot", "gpt", "claude")), False),
        ((agent("claude", "gpt"),), False),
        ((agent("codex"),), False),
        ((Author(kind="unknown"),), False),
        ((), False),
    ],
)
def test_a_reviewer_must_differ_from_every_author(authors, independent):
    assert (breaches(HighRiskIndependenceRule(), authors, agent("claude", "claude")) == ()) is independent


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ({"id": "a"}, "same id"),
        ({"depends_on": ["b"]}, "cycle"),
        ({"depends_on": ["c"]}, "not in the plan"),
        ({"owned_paths": ["/etc"]}, "inside the repository"),
        ({"acceptance": []}, "acceptance"),
        ({"id": "../b"}, "id"),
    ],
)
def test_an_unsound_plan_is_not_an_answer(second, complaint):
    task = {"id": "a", "title": "A", "owned_paths": ["src"], "acceptance": ["Done."]}
    with pytest.raises(ValueError, match=complaint):
        parse_output("plan", {"markdown": "Plan.", "tasks": [task, task | {"id": "b"} | second]})
