"""A builder's edits: where they start from, how they are saved, and how they reach the branch."""

from dataclasses import dataclass, field

from bobsled.contracts.attempts import Harvest
from bobsled.contracts.identity import Attempt, Person
from bobsled.contracts.tasks import Task
from bobsled.engine.branch import own_ref, publish, save_work
from bobsled.engine.handle import Handle
from bobsled.engine.messages import work_message
from bobsled.errors import Refusal
from bobsled.git.mirror import BOBSLED
from bobsled.workflow.building import Edits, Integrate
from bobsled.workflow.due import step_of
from bobsled.workflow.landing import MoveBranch
from bobsled.workflow.tasks import in_hand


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
    conflicts: tuple[str, ...] = ()
    for other in (change.head, handle.target.commit):
        if mirror.contains(commit, other):
            continue
        merge = mirror.merge(commit, other)
        if task or not merge.conflicts:
            commit = mirror.commit(f"refs/starts/{change.id}", "Merge", [commit, other], tree=merge.tree).id
            conflicts += merge.conflicts
    return commit, conflicts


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
    # What is already on the branch is not this agent's doing; the candidate's guards judge that.
    start = mirror.merge_base(handle.change.head, attempt.source)
    not_on_branch = mirror.difference(start, harvest.tree).content
    fork = mirror.merge_base(start, attempt.base)
    merged_in = set(mirror.difference(fork, attempt.base).content if fork != attempt.base else ()) - set(edits.content)
    not_on_target = set(mirror.difference(attempt.base, harvest.tree).content)
    differing = tuple(path for path in not_on_branch if path in not_on_target)
    edited = tuple(path for path in not_on_branch if path not in merged_in)
    problems = (
        *harvest.refused,
        *(f"{path} is one of Bobsled's records, which no agent may write; it was dropped" for path in edits.records),
        *(f"{path} still has conflict markers" for path in mirror.with_conflict_markers(attempt.base, harvest.tree)),
    )
    return Harvested(commit, Edits(differing, edited, problems))


def integrate(handle: Handle) -> None:
    """Put a task's accepted work on the branch as one commit, so nothing that was refused enters its history."""
    change, mirror = handle.change, handle.mirror
    task = next(task for task in in_hand(change.tasks) if step_of(change, task) == "integrate")
    assert task.work
    merge = mirror.merge(change.head, mirror.fetch(task.work))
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
            handle.note(MoveBranch(commit))
    handle.note(Integrate(task.spec.id, merge.conflicts))
