"""Reading issues and pull requests."""

from collections.abc import Iterator
from datetime import datetime

from bobsled.broker.github.client import GitHub, login_of, time_of
from bobsled.broker.github.text import visible
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import Issue, Pull, PullSummary
from bobsled.errors import InvalidInput


def issue(github: GitHub, number: int) -> Issue:
    if not (found := github.api.get_or_none(github.path("issues", number))):
        remedy = "Check the number, and that this sign-in may read the repository."
        raise InvalidInput("no_issue", f"{github.repository} has no issue {number}. {remedy}")
    if "pull_request" in found:
        raise InvalidInput("no_issue", f"{github.repository}#{number} is a pull request. Give an issue's number.")
    if found["number"] != number or not found["repository_url"].lower().endswith(f"/{github.repository.lower()}"):
        remedy = "Use it from there or, if the repository was renamed, update the remote's URL."
        raise InvalidInput("no_issue", f"Issue {number} has moved to {found['html_url']}. {remedy}")
    return Issue(
        number=number,
        title=visible(found["title"]),
        body=visible(found.get("body") or ""),
        author=login_of(found["user"]),
        open=found["state"] == "open",
        url=found["html_url"],
    )


def summary_of(found: Json) -> PullSummary:
    merged = found["merged_at"] is not None
    return PullSummary(
        number=found["number"],
        url=found["html_url"],
        title=found["title"],
        body=found["body"] or "",
        author=login_of(found["user"]),
        state="merged" if merged else found["state"],
        draft=found.get("draft", False),
        head=found["head"]["sha"],
        head_branch=found["head"]["ref"],
        head_repository=(found["head"]["repo"] or {}).get("full_name"),
        base_branch=found["base"]["ref"],
        # Until then, GitHub names a trial merge here.
        merge_commit=found["merge_commit_sha"] if merged else None,
        created_at=datetime.fromisoformat(found["created_at"]),
        updated_at=datetime.fromisoformat(found["updated_at"]),
        closed_at=time_of(found["closed_at"]),
        merged_at=time_of(found["merged_at"]),
    )


def pull(github: GitHub, number: int, *, queue: bool = False) -> Pull:
    """With `queue`, also ask whether it is in a merge queue, which costs a request that no ETag saves."""
    queued = None
    if queue:
        # Asked first, so that one which the queue merges meanwhile is not taken for one that it dropped.
        asked = github.ask("pullRequest(number: $number) { isInMergeQueue }", "$number: Int!", number=number)
        queued = asked["pullRequest"]["isInMergeQueue"]
    found = github.api.get(github.path("pulls", number))
    summary = summary_of(found)
    return Pull(
        **dict(summary),
        merged_by=login_of(found["merged_by"]) if summary.state == "merged" else None,
        mergeable_state=found["mergeable_state"],
        queued=queued and summary.state == "open",
    )


def pulls(
    github: GitHub, *, base: str | None = None, head: str | None = None, updated_since: datetime | None = None
) -> Iterator[PullSummary]:
    """Pull requests in any state, the last updated first. `head` is a branch of this repository."""
    query = {"state": "all", "sort": "updated", "direction": "desc", "base": base}
    seen = set()
    for found in github.api.pages(github.path("pulls"), None, head=head and f"{github.owner}:{head}", **query):
        summary = summary_of(found)
        if updated_since and summary.updated_at < updated_since:
            return
        # An update during the listing shifts the pages.
        if summary.number not in seen:
            seen.add(summary.number)
            yield summary
