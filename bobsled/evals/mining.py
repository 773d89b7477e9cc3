"""Turns commits into tasks. A commit is kept only if its tests fail before it and pass after it, twice."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bobsled.contracts.base import digest
from bobsled.contracts.paths import matches
from bobsled.contracts.suites import EvalTask, Skip
from bobsled.evals.harness import TESTS, guarded_by
from bobsled.evals.history import Landed, request_for
from bobsled.evals.place import Checked, Place
from bobsled.evals.trees import commit_of, differing, files_of, only, overlaid
from bobsled.git.mirror import Mirror

_PROSE = ("**/*.md", "**/*.rst", "docs", "doc", "**/CHANGELOG*", "**/CHANGES*", "**/NEWS*", "**/HISTORY*", ".github")
_A_FIX = re.compile(r"\b(fix(e[sd])?|bug(fix)?|regression|crash(es)?|incorrect(ly)?|wrong)\b", re.IGNORECASE)
_MOST_FILES = 30
_FEWEST_WORDS = 3
_REVIEW = (
    "Review this diff on its own merits; its description was not kept. Changes to tests and documents are left "
    "out of it, so do not report that they are missing."
)


@dataclass(frozen=True)
class Miner:
    mirror: Mirror
    place: Place
    checks: tuple[str, ...]
    record: Callable[[str, list[Checked]], None]
    """Given a task's id and checks that were run for it."""

    def origin(self, commit: Landed) -> str:
        binding = self.place.policy.binding("", "")
        return digest([commit.id, self.checks, binding.recipe, binding.environment])

    def examine(self, commit: Landed) -> EvalTask | Skip:
        found = self._examine(commit)
        return Skip(commit=commit.id, reason=found) if isinstance(found, str) else found

    def _examine(self, commit: Landed) -> EvalTask | str:
        if not commit.parents:
            return "it has no parent to start from"
        mirror, configured = self.mirror, self.place.policy.config.checks
        changed = mirror.difference(commit.parents[0], commit.id).content
        checks = tuple(name for name in self.checks if configured[name].applies_to(changed))
        guarded = guarded_by(configured[name] for name in checks)
        code = [path for path in changed if not matches(path, (*guarded, *_PROSE))]
        if not any(matches(path, TESTS) for path in changed):
            return "it changes no test file"
        if not code:
            return "it changes only tests, their settings or documents"
        if len(code) > _MOST_FILES:
            return f"it changes {len(code)} source files, and a task may take {_MOST_FILES}"
        if not checks:
            return "no check applies to its paths"
        if len((text := request_for(mirror, commit)).split()) < _FEWEST_WORDS:
            return "its message is too short to say what to do"
        old, new = files_of(mirror, commit.parents[0]), files_of(mirror, commit.id)
        base = commit_of(mirror, old)
        before, after = commit_of(mirror, overlaid(old, new, guarded), base), commit_of(mirror, new, base)
        task = EvalTask(
            id=commit.id[:12],
            text=text,
            origin=self.origin(commit),
            commit=commit.id,
            base=base,
            start=base,
            hidden=commit_of(mirror, only(new, guarded)),
            guarded=guarded,
            solution=after,
            checks=checks,
        )
        return self._disproof(task, before, after) or task

    def _disproof(self, task: EvalTask, before: str, after: str) -> str | None:
        failing = task.checks
        for again in (False, True):
            early = self._run(task, before, failing, "before")
            if stuck := next((check for check in early if not check.ran), None):
                return _could_not_run(stuck, "before")
            if not (failing := tuple(check.result.name for check in early if not check.passed)):
                return "its tests are flaky: they failed before it only once" if again else "its tests pass before it"
            if bad := next((check for check in self._run(task, after, task.checks, "after") if not check.passed), None):
                if not bad.ran:
                    return _could_not_run(bad, "after")
                flaky = "its tests are flaky: they passed after it only once"
                return flaky if again else f"the check {bad.result.name} fails after it: {bad.last_words}"
        return None

    def _run(self, task: EvalTask, commit: str, names: Sequence[str], when: str) -> list[Checked]:
        checked = self.place.check(self.mirror, commit, task.base, names, f"{when} the commit")
        self.record(task.id, checked)
        return checked

    def for_review(self, task: EvalTask, earlier: Mapping[str, EvalTask]) -> EvalTask:
        """A fix, reverted, is a bug that its tests prove; any other commit is a control. Each is used once."""
        mirror, old = self.mirror, files_of(self.mirror, task.base)
        # Tests and change logs would give the answer away, so both sides have the old ones.
        new = overlaid(files_of(mirror, task.commit), old, (*TESTS, *_PROSE))
        needs_a_bug = 2 * sum(bool(other.has_bug) for other in earlier.values()) <= len(earlier)
        # Results are pooled by a task's id, so a commit never changes its kind.
        has_bug = earlier[task.id].has_bug if task.id in earlier else needs_a_bug and bool(_A_FIX.search(task.text))
        base = commit_of(mirror, new if has_bug else old)
        return EvalTask(
            id=task.id,
            text=_REVIEW,
            origin=task.origin,
            commit=task.commit,
            base=base,
            start=commit_of(mirror, old if has_bug else new, base),
            has_bug=has_bug,
            bug_paths=differing(old, new) if has_bug else (),
        )


def _could_not_run(check: Checked, when: str) -> str:
    what = "set-up fails" if check.result.outcome == "setup_failed" else f"the check {check.result.name} cannot start"
    return f"{what} {when} it: {check.last_words}"
