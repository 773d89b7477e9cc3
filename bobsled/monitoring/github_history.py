"""Pull requests and Actions runs, as rows of `github_pulls` and `github_runs`."""

from collections.abc import Container, Iterator
from datetime import datetime

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.pulls import pulls
from bobsled.broker.github.runs import workflow_runs
from bobsled.contracts.github import WorkflowRun
from bobsled.contracts.views import Row


def pull_rows(github: GitHub, updated_since: datetime, owner: str) -> Iterator[Row]:
    kept = {"number", "title", "author", "state", "url", "created_at", "updated_at", "merged_at", "closed_at"}
    for pull in pulls(github, updated_since=updated_since):
        named = {"id": f"{owner}/{pull.number}", "branch": pull.head_branch, "target": pull.base_branch}
        yield pull.model_dump(mode="json", include=kept) | named


def run_rows(github: GitHub, created_since: datetime, owner: str, known: Container[str]) -> Iterator[Row]:
    """Each finished attempt that is not known yet. A list shows only a run's latest, which would hide a failure."""
    for run in workflow_runs(github, since=created_since):
        for attempt in range(1, run.attempt + 1):
            if (key := f"{owner}/{run.id}/{attempt}") not in known:
                one = run if attempt == run.attempt else _earlier(github, run, attempt)
                if one.status == "completed":
                    kept = {"attempt", "workflow", "event", "branch", "commit", "conclusion", "url", "started_at"}
                    ended = {"id": key, "run_id": str(run.id), "ended_at": one.updated_at.isoformat()}
                    yield one.model_dump(mode="json", include=kept) | ended


def _earlier(github: GitHub, run: WorkflowRun, attempt: int) -> WorkflowRun:
    found = github.api.get(github.path("actions", "runs", run.id, "attempts", attempt))
    return run.but(
        attempt=attempt,
        status=found["status"],
        conclusion=found["conclusion"],
        started_at=datetime.fromisoformat(found.get("run_started_at") or found["created_at"]),
        updated_at=datetime.fromisoformat(found["updated_at"]),
    )
