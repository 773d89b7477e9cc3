"""Whether an agent's answer or work resolves its task."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bobsled.contracts.attempts import Harvest
from bobsled.contracts.outputs import Disposition, Output, Question
from bobsled.contracts.paths import matches
from bobsled.contracts.suites import EvalTask
from bobsled.errors import Refusal
from bobsled.evals.place import Checked, Place
from bobsled.evals.trees import Files, commit_of, files_of, overlaid
from bobsled.git.mirror import Mirror


def fault_in_answer(task: EvalTask, answer: Output) -> str | None:
    if isinstance(answer, Question):
        return "It asked a question."
    if isinstance(answer, Disposition) and (fault := _fault_in_review(task, answer)):
        return fault
    said = "\n".join(_texts(answer.model_dump(mode="json")))
    if missing := [pattern for pattern in task.expect if not re.search(pattern, said, re.IGNORECASE)]:
        return f"The answer lacks {missing[0]!r}."
    if present := [pattern for pattern in task.reject if re.search(pattern, said, re.IGNORECASE)]:
        return f"The answer has {present[0]!r}."
    return None


def _texts(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif value is not None:
        yield value if isinstance(value, str) else f"{key}: {value}"


def _fault_in_review(task: EvalTask, review: Disposition) -> str | None:
    blocking = [finding for finding in review.findings if finding.severity != "minor"]
    if not task.has_bug:
        return "It raised a false alarm." if blocking or review.verdict != "approve" else None
    # Reviewers give paths from the workspace, from the diff's `b/`, or in full.
    patterns = [f"**/{pattern}" for pattern in task.bug_paths]
    return None if any(matches(finding.path or "", patterns) for finding in blocking) else "It missed the bug."


@dataclass
class Judge:
    """Checks one piece of work: as a change would be checked, then with the hidden tests."""

    place: Place
    mirror: Mirror
    task: EvalTask
    checked: list[Checked] = field(default_factory=list)
    checks_passed: bool | None = None

    def fault_in(self, harvest: Harvest | None) -> str | None:
        """Raises Refusal if the machine, and not the work, keeps the checks from running."""
        assert self.task.hidden
        if harvest and harvest.refused:
            return f"Its work was refused: {harvest.refused[0]}."
        if not harvest or (work := files_of(self.mirror, harvest.tree)) == files_of(self.mirror, self.task.start):
            return "It changed nothing."
        self.checks_passed = not self._failing(work, "the agent's tests")
        judged = overlaid(work, files_of(self.mirror, self.task.hidden), self.task.guarded)
        failing = self._failing(judged, "hidden tests")
        return f"With the hidden tests, {failing[0]} fails." if failing else None

    def _failing(self, files: Files, purpose: str) -> list[str]:
        commit, configured = commit_of(self.mirror, files, self.task.base), self.place.policy.config.checks
        names, tries = list(self.task.checks), 0
        while names:
            found = self.place.check(self.mirror, commit, self.task.base, names, purpose)
            self.checked += found
            failing = [check.result.name for check in found if not check.passed]
            if not all(check.ran for check in found):
                self._require_sound_machine()
                return failing
            if any(configured[name].retries <= tries for name in failing):
                return failing
            names, tries = failing, tries + 1
        return []

    def _require_sound_machine(self) -> None:
        task = self.task
        assert task.hidden
        untouched = overlaid(files_of(self.mirror, task.start), files_of(self.mirror, task.hidden), task.guarded)
        commit = commit_of(self.mirror, untouched, task.base)
        self.checked += (found := self.place.check(self.mirror, commit, task.base, task.checks, "without the work"))
        if stuck := next((check for check in found if not check.ran), None):
            raise Refusal("environment", f"The check {stuck.result.name} cannot run here: {stuck.last_words}")
