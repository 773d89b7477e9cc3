"""What a plan's tasks may be, and which of them run together."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bobsled.contracts.outputs import parse_output
from bobsled.contracts.paths import matches, may_overlap
from bobsled.contracts.tasks import Task, TaskSpec
from bobsled.workflow.tasks import overlap, waves


def task(name, **fields):
    return {"id": name, "title": "Do it", "owned_paths": ["src"], "acceptance": ["Done."]} | fields


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ([task("a", depends_on=["b"]), task("b", depends_on=["a"])], "cycle"),
        ([task("a", depends_on=["a"])], "cycle"),
        ([task("a", depends_on=["nobody"])], "nobody"),
        ([task("a"), task("a")], "same id, a"),
        ([task("../a")], "id"),
        ([task("a", owned_paths=["../up"])], "inside the repository"),
        ([task("a", owned_paths=["/etc"])], "inside the repository"),
        ([task("a", owned_paths=["lib/.GIT/hooks"])], "cannot be owned"),
        ([task("a", owned_paths=[".bobsled/changes/x"])], "cannot be owned"),
        ([task("a", owned_paths=[])], "owned_paths"),
        ([task("a", acceptance=[])], "acceptance"),
        ([task("a", acceptance=[" "])], "acceptance"),
        ([task("a", regression_test=True), task("b")], "must depend on it"),
        ([], "tasks"),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(tasks, problem):
    with pytest.raises(ValueError, match=problem):
        parse_output("plan", {"markdown": "Plan.", "tasks": tasks})


def joined(*parts):
    return st.lists(st.sampled_from(parts), min_size=1, max_size=3).map("/".join)


PATTERNS = joined("a", "ab", "b", "*", "a*", "**", "?b")


@given(PATTERNS, PATTERNS, joined("a", "ab", "b", "bb"))
def test_patterns_that_share_a_path_are_never_taken_for_disjoint(first, second, path):
    assert may_overlap((first,), (second,)) or not (matches(path, [first]) and matches(path, [second]))


@given(st.lists(st.tuples(PATTERNS, st.sets(st.integers(0, 7))), min_size=1, max_size=8))
def test_every_task_runs_once_after_its_dependencies_and_beside_no_overlap(drawn):
    specs = [
        TaskSpec(**task(f"t{n}", owned_paths=[path], depends_on=[f"t{other}" for other in needs if other < n]))
        for n, (path, needs) in enumerate(drawn)
    ]
    done = set()
    for wave in waves(tuple(Task(spec=spec) for spec in specs)):
        assert all(done.issuperset(each.spec.depends_on) and each.spec.id not in done for each in wave)
        assert not any(overlap(first.spec, second.spec) for first, second in combinations(wave, 2))
        done |= {each.spec.id for each in wave}
    assert len(done) == len(specs)
