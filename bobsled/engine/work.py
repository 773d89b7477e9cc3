"""A builder's edits: where they start from, how they are saved, and how they reach the branch."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from bobsled.contracts.attempts import Harvest
from bobsled.contracts.identity import Attempt, Person
from bobsled.contracts.paths import matches
from bobsled.contracts.tasks import Task
from bobsled.engine.branch import own_ref, publish, save_work
from bobsled.engine.handle import Handle
from bobsled.engine.messages import work_message
from bobsled.errors import BobsledError, Refusal
from bobsled.git.mirror import BOBSLED
from bobsled.workflow.building import Edits, Integrate
from bobsled.workflow.due import step_of
from bobsled.workflow.tasks import in_hand, locked_paths


@dataclass(frozen=True)
class Harvested:
    commit: str | None = None
    edits: Edits = field(default_factory=Edits)


def starting_point(handle: Handle, task: Task | None) -> tuple[str, tuple[str, ...]]:
    """The commit that an agent works on, and the files in it that a builder must resolve."""
    change, mirror = handle.change, handle.mirror
    if change.stage == "reviewing" and change.current_candidate:
        return change.current_candidate.commit, ()
    commit = mirror.fetch(task.work) if task and task.work else change.head
    commit, conflicts = _merged(handle, commit, (change.head, handle.target.commit), with_conflicts=task is not None)
    if conflicts:
        _refuse_conflict_in_locked_test(handle)
    # A builder that was cut off may have left its conflicts unresolved, and the next may need leave to edit them.
    if task and task.work and (given := {path for attempt in change.attempts for path in attempt.conflicts}):
        marked = mirror.with_conflict_markers(handle.target.commit, commit)
        conflicts = tuple(dict.fromkeys((*conflicts, *(path for path in marked if path in given))))
    return commit, conflicts


def without_its_edits(handle: Handle, work: str) -> str:
    """The branch and the target as a task's work has them. What has reached either since would be blamed on it."""
    mirror = handle.mirror
    base = mirror.merge_base(mirror.fetch(work), handle.target.commit)
    shared = mirror.git("merge-base", "--all", handle.change.head, work).decode().split()
    on_branch = next((commit for commit in shared if not mirror.contains(base, commit)), base)
    return _merged(handle, on_branch, (base,), with_conflicts=False)[0]


def _merged(handle: Handle, commit: str, others: Iterable[str], *, with_conflicts: bool) -> tuple[str, tuple[str, ...]]:
    mirror = handle.mirror
    conflicts: tuple[str, ...] = ()
    for other in others:
        if mirror.contains(commit, other):
            continue
        merge = mirror.merge(commit, other)
        if with_conflicts or not merge.conflicts:
            commit = mirror.commit(f"refs/starts/{handle.id}", "Merge", [commit, other], tree=merge.tree).id
            conflicts += merge.conflicts
    return commit, conflicts


def _refuse_conflict_in_locked_test(handle: Handle) -> None:
    """No builder could resolve it, however many rounds it had."""
    change, locks = handle.change, locked_paths(handle.change.tasks)
    for path in handle.mirror.merge(change.head, handle.target.commit).conflicts if locks else ():
        if matches(path, locks):
            remedy = f"Merge {change.target} into {change.branch} yourself, and keep the test."
            raise Refusal("repository", f"{path} is a locked regression test, and conflicts with the target. {remedy}")


def take_harvest(handle: Handle, attempt: Attempt, harvest: Harvest) -> Harvested:
    """Commit an agent's tree in the mirror. Whatever it wrote among the records is left out, and reported."""
    mirror = handle.mirror
    edits = mirror.difference(mirror.content(attempt.source).tree, harvest.tree)
    commit = None
    if edits.content:
        ref, message = f"refs/saved/{handle.id}/{attempt.id}", f"Work of attempt {attempt.id} on {handle.id}\n"
        records = mirror.records_of(attempt.source)
        commit = mirror.commit(
            ref, message, [attempt.source], tree=harvest.tree, keep_records=False, records=records
        ).id
    # Against the branch as it would be without this work, so the edits of earlier, refused attempts count too.
    # What is already on the branch is not this agent's doing; the candidate's guards judge that.
    before, after = (mirror.merge(handle.change.head, tip) for tip in (attempt.base, commit or attempt.source))
    resolved_earlier = set(before.conflicts) - set(edits.content)
    edited = tuple(path for path in mirror.difference(before.tree, after.tree).content if path not in resolved_earlier)
    # A harvest has no records. Against the base itself, it would differ by those of every change there has been.
    base = mirror.content(attempt.base).tree
    not_on_target = set(mirror.difference(base, harvest.tree).content)
    differing = tuple(path for path in edited if path in not_on_target)
    problems = (
        *harvest.refused,
        *(f"{path} is one of Bobsled's records, which no agent may write; it was dropped" for path in edits.records),
        *(f"{path} still has conflict markers" for path in mirror.with_conflict_markers(base, harvest.tree)),
    )
    return Harvested(commit, Edits(differing, edited, problems))


def save_unfinished(handle: Handle) -> None:
    """Once a change has ended, give a ref to work that was still waiting for its checks or its turn."""
    change = handle.change
    done = {task.spec.id for task in change.tasks if task.state == "done"}
    latest = {attempt.task_id: (attempt.id, attempt.work) for attempt in change.attempts if attempt.work}
    for task_id in latest.keys() - done:
        with suppress(BobsledError):
            save_work(handle, *latest[task_id])


def integrate(handle: Handle) -> None:
    """Put a task's accepted work on the branch as one commit, so nothing that was refused enters its history."""
    change, mirror = handle.change, handle.mirror
    task = next(task for task in in_hand(change.tasks) if step_of(change, task) == "integrate")
    assert task.work
    merge, commit = mirror.merge(change.head, mirror.fetch(task.work)), None
    if not merge.conflicts:
        attempt = next(a for a in reversed(change.attempts) if a.task_id == task.spec.id)
        parents = [change.head] if mirror.contains(change.head, attempt.base) else [change.head, attempt.base]
        if len(parents) > 1 or mirror.difference(change.head, merge.tree).content:
            author = Person(name=f"{attempt.as_author()}{' (simulated)' * attempt.simulated}", email=BOBSLED.email)
            trailers = {"Task": task.spec.id, "Attempt": attempt.id}
            message = work_message(handle, task.spec.title, trailers, attempt.summary or "")
            commit = mirror.commit_for_user(own_ref(handle), message, parents, tree=merge.tree, author=author).id
            try:
                publish(handle, commit)
            except Refusal:
                save_work(handle, attempt.id, task.work)
                raise
    handle.note(Integrate(task.spec.id, merge.conflicts, commit))
