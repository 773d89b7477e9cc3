"""Reading the runs of GitHub Actions."""

from collections.abc import Iterator
from datetime import UTC, datetime

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import WorkflowRun

_SEARCH_LIMIT = 1000
_BEFORE_ACTIONS = datetime(2018, 1, 1, tzinfo=UTC)


def _run_of(found: Json) -> WorkflowRun:
    return WorkflowRun(
        id=found["id"],
        attempt=found.get("run_attempt", 1),
        workflow=found.get("name") or found["path"],
        path=found["path"],
        event=found["event"],
        branch=found["head_branch"],
        commit=found["head_sha"],
        status=found["status"] or "",
        conclusion=found["conclusion"],
        url=found["html_url"],
        created_at=datetime.fromisoformat(found["created_at"]),
        started_at=datetime.fromisoformat(found.get("run_started_at") or found["created_at"]),
        updated_at=datetime.fromisoformat(found["updated_at"]),
    )


def _stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def workflow_runs(
    github: GitHub,
    *,
    since: datetime | None = None,
    branch: str | None = None,
    event: str | None = None,
    commit: str | None = None,
) -> Iterator[WorkflowRun]:
    """The latest attempt of each run created since then, newest first, however many there are."""
    start = _stamp(since or _BEFORE_ACTIONS)
    created, seen = f">={start}", set[int]()
    while True:
        query = {"created": created, "branch": branch, "event": event, "head_sha": commit}
        listed, known = 0, len(seen)
        for run in map(_run_of, github.api.pages(github.path("actions", "runs"), "workflow_runs", **query)):
            listed += 1
            if run.id not in seen:
                seen.add(run.id)
                yield run
        if listed < _SEARCH_LIMIT or len(seen) == known:
            return
        # A search ends silently at its limit, so the next one starts where this one stopped.
        created = f"{start}..{_stamp(run.created_at)}"
