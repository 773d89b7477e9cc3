"""Whether an agent's answer or work resolves its task."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from bobsled.contracts.attempts import Harvest
from bobsled.contracts.base import digest
from bobsled.contracts.outputs import Disposition, Output, Question
from bobsled.contracts.paths import matches
from bobsled.contracts.suites import EvalTask
from bobsled.errors import Refusal
from bobsled.evals.place import Checked, Place
from bobsled.evals.trees import Files, commit_of, files_of, overlaid, unbundle
from bobsled.git.mirror import Mirror

_SOUND_FOR_SECONDS = 60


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
    solution: bytes | None = None
    """A bundle of the task's `solution`."""
    checked: list[Checked] = field(default_factory=list)
    checks_passed: bool | None = None

    def fault_in(self, harvest: Harvest | None) -> str | None:
        """Raises Refusal if the machine, and not the work, keeps the checks from running."""
        assert self.task.hidden
        if harvest and harvest.refused:
            return f"Its work was refused: {harvest.refused[0]}."
        if not harvest or (work := files_of(self.mirror, harvest.tree)) == files_of(self.mirror, self.task.start):
            return "It changed nothing."
        failing_own = self._failing(work, "the agent's tests")
        failing = self._failing(self._with_hidden(work), "hidden tests")
        if failing and self.solution:
            self._require_solution_passes(self.solution)
        elif not self.solution and not all(check.ran for check in (*failing_own, *failing)):
            self._require_checks_start()
        self.checks_passed = not failing_own
        return f"With the hidden tests, {failing[0].result.name} fails." if failing else None

    def passes_untouched(self) -> bool:
        return not self._failing(self._with_hidden(files_of(self.mirror, self.task.start)), "before any work")

    def _with_hidden(self, work: Files) -> Files:
        assert self.task.hidden
        judged = overlaid(work, files_of(self.mirror, self.task.hidden), self.task.guarded)
        return overlaid(judged, work, self.task.editable)

    def _failing(self, files: Files, purpose: str) -> list[Checked]:
        commit, configured = commit_of(self.mirror, files, self.task.base), self.place.policy.config.checks
        names, tries = list(self.task.checks), 0
        while True:
            found = self.place.check(self.mirror, commit, self.task.base, names, purpose)
            self.checked += found
            failing = [check for check in found if not check.passed]
            if not failing or any(not check.ran or configured[check.result.name].retries <= tries for check in failing):
                return failing
            names, tries = [check.result.name for check in failing], tries + 1

    def _require_solution_passes(self, bundle: bytes) -> None:
        """A broken test tool fails just as wrong work does. Only work that is known to be right tells them apart."""
        task, place = self.task, self.place
        assert task.solution
        key = digest([task.solution, task.checks, place.policy.snapshot.digest])
        if key in place.sound_at and time.monotonic() - place.sound_at[key] < _SOUND_FOR_SECONDS:
            return
        unbundle(self.mirror.path, bundle, task.solution)
        if failing := self._failing(files_of(self.mirror, task.solution), "the real commit"):
            name, said = failing[0].result.name, failing[0].last_words
            raise Refusal("environment", f"The check {name} fails here even on the real commit: {said}")
        place.sound_at[key] = time.monotonic()

    def _require_checks_start(self) -> None:
        """A hidden test may call a program that the work was to add, and a check may name a file that is hidden."""
        start = files_of(self.mirror, self.task.start)
        for files in (start, self._with_hidden(start)):
            if not (stuck := [check for check in self._failing(files, "without the work") if not check.ran]):
                return
        raise Refusal("environment", f"The check {stuck[0].result.name} cannot run here: {stuck[0].last_words}")
