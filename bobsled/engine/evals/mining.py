"""Walks a branch's history, several commits at a time, until a suite has enough tasks."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from bobsled.contracts.names import AgentRole
from bobsled.contracts.suites import EvalTask, Skip
from bobsled.engine.capacity import Capacity, claim_for
from bobsled.engine.evals.activity import Activity
from bobsled.engine.plant import Project
from bobsled.errors import Refusal
from bobsled.evals.history import Landed
from bobsled.evals.mining import Miner


def mine(
    miner: Miner,
    capacity: Capacity,
    project: Project,
    commits: Sequence[Landed],
    role: AgentRole,
    limit: int,
    known: Mapping[str, EvalTask],
    activity: Activity,
) -> tuple[list[EvalTask], list[Skip]]:
    """Newest first, whichever check ends first. If it is stopped, what it has so far."""
    places = miner.place.policy.config.budgets.max_parallel
    proven = {task.origin: task for task in known.values()}
    tasks: list[EvalTask] = []
    skipped: list[Skip] = []

    def examine(commit: Landed) -> EvalTask | Skip:
        with capacity.hold(claim_for("evals", project.id, miner.place.policy.config)):
            return proven.get(miner.origin(commit)) or miner.examine(commit)

    waiting = deque(commits)
    running: deque[Future[EvalTask | Skip]] = deque()
    with activity.threads(places) as pool:
        while (waiting or running) and len(tasks) < limit and not activity.cancelled():
            while waiting and len(running) < limit - len(tasks):
                running.append(pool.submit(examine, waiting.popleft()))
            if not activity.finished([running[0]]):
                continue
            try:
                found = running.popleft().result()
            except Refusal:
                if activity.cancelled():
                    break
                raise
            if isinstance(found, Skip):
                skipped.append(found)
            elif role != "build" and found.hidden:
                tasks.append(miner.for_review(found, {**known, **{task.id: task for task in tasks}}))
            else:
                tasks.append(found)
            message = f"{len(tasks)} kept, {len(skipped)} skipped"
            activity.progress = activity.progress.but(done=len(tasks) + len(skipped), message=message)
        pool.shutdown(cancel_futures=True)
    return tasks, skipped
