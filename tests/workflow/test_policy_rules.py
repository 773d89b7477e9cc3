"""Rules on a diff, prices and packages, as pure functions."""

import pytest

from bobsled.contracts.attempts import Usage
from bobsled.contracts.edits import Edit
from bobsled.contracts.models import estimate
from bobsled.contracts.policies import PolicyFile
from bobsled.project.dependencies import dependencies_added
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow.rules import violations

KEY = "AKIA" + "Q" * 16


def edit(path, before, after):
    return Edit(path, *(None if text is None else text.encode() for text in (before, after)), lines=1)


def broken(rule, *edits):
    return violations(PolicyFile.model_validate({"rule": rule}), edits)


def test_forbidden_and_locked_paths():
    new, changed = edit("db/2.sql", None, "x"), edit("db/1.sql", "x", "y")
    assert broken({"forbidden_paths": "db"}, new) == ("db/2.sql may not be changed",)
    assert broken({"locked_paths": "db"}, new, changed) == ("db/1.sql is locked",)
    assert broken({"max_changed_files": 1}, new, changed) == ("2 files change, and the limit is 1",)


def test_a_secret_is_found_by_line_and_not_quoted_and_an_old_one_is_not_blamed():
    assert broken({"no_secrets": True}, edit("a.py", "", f"\nkey = '{KEY}'")) == (
        "a.py:2 has what looks like an AWS access key",
    )
    assert broken({"no_secrets": True}, edit("a.py", KEY, f"# moved\n{KEY}")) == ()


@pytest.mark.parametrize(
    ("path", "test"),
    [
        ("tests/a.py", "    async def test_adds(self):"),
        ("a_test.go", "func TestAdds(t *testing.T) {"),
        ("a.test.ts", "  it('adds up', () => {"),
        ("spec/a_spec.rb", '  it "adds up" do'),
        ("src/lib.rs", "    #[test]\n    fn adds() {"),
        ("ATest.java", "  @Test\n  public void adds() {"),
    ],
)
def test_a_deleted_test_is_found_and_a_moved_one_is_not(path, test):
    rule = {"no_deleted_tests": True}
    (found,) = broken(rule, edit(path, test, ""))
    assert "dds" in found
    assert broken(rule, edit(path, test, None), edit(f"tests/{path}", None, test)) == ()
    assert broken(rule, edit(path, test, None), edit("notes.txt", None, test)) != ()


@pytest.mark.parametrize(
    ("path", "before", "after", "added"),
    [
        (
            "pyproject.toml",
            '[project]\nname="a"\ndependencies=["x"]',
            '[project]\nname="b"\ndependencies=["x","y>1"]',
            "y>1",
        ),
        ("pyproject.toml", "", '[dependency-groups]\ndev=["pytest"]', "pytest"),
        ("Cargo.toml", '[dependencies]\nx="1"', '[dependencies]\nx="2"', "x 2"),
        ("requirements-dev.txt", "x\n", "# tools\nx\ny==1  # why\n", "y==1"),
        ("go.mod", "module m\n", "module m\nrequire (\n\texample.com/x v1.2.0\n)\n", "example.com/x v1.2.0"),
        ("package.json", "{}", "{not json", "(it could not be read; look at the diff)"),
    ],
)
def test_added_packages(path, before, after, added):
    assert dependencies_added([edit(path, before, after)]) == (f"{path}: {added}",)


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("claude-sonnet-4-5-20250929", 0.5 * 3 + 0.5 * 0.3 + 15),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.5 * 3 + 0.5 * 0.3 + 15),
        ("openai/gpt-5-2025-08-07", 0.5 * 1.25 + 0.5 * 0.125 + 10),
        ("gpt-5-pro", None),
    ],
)
def test_list_prices_follow_the_exact_model(model, cost):
    usage = Usage(input_tokens=1_000_000, cache_read_tokens=500_000, output_tokens=1_000_000)
    assert estimate(model, usage, load_policy(Snapshot({}, "target"), {}).prices) == (cost and pytest.approx(cost))
