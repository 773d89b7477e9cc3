"""What people have said of a pull request."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Literal

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.text import is_bobsleds
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import Remark, Verdict


def submitted(github: GitHub, number: int) -> list[Json]:
    listed = github.api.pages(github.path("pulls", number, "reviews"))
    # A review takes its place in the list when it is begun, not when it is submitted.
    return sorted((it for it in listed if it["user"] and it.get("submitted_at")), key=lambda it: it["submitted_at"])


def verdicts(github: GitHub, reviews: Iterable[Json]) -> tuple[Verdict, ...]:
    """The standing verdict of each person who can write. A comment leaves it standing; a dismissal ends it."""
    latest = {it["user"]["login"]: it for it in reviews if it["state"] != "COMMENTED"}
    return tuple(
        Verdict(
            id=review["id"],
            login=login,
            verdict=review["state"].lower(),
            commit=review["commit_id"],
            body=review["body"],
            url=review["html_url"],
            at=datetime.fromisoformat(review["submitted_at"]),
        )
        for login, review in latest.items()
        if review["state"] in ("APPROVED", "CHANGES_REQUESTED") and github.can_write(login)
    )


def approvers(standing: Iterable[Verdict], commit: str) -> tuple[str, ...]:
    """Those who approved exactly this commit."""
    return tuple(it.login for it in standing if it.verdict == "approved" and it.commit == commit)


def _remark(kind: Literal["line", "review", "conversation"], found: Json) -> Remark:
    return Remark(
        kind=kind,
        id=found["id"],
        login=found["user"]["login"],
        body=found["body"].replace("\r\n", "\n"),
        url=found["html_url"],
        at=datetime.fromisoformat(found["submitted_at" if kind == "review" else "created_at"]),
        commit=found.get("original_commit_id") or found.get("commit_id"),
        path=found.get("path"),
        line=found.get("original_line") or found.get("line"),
    )


def remarks(github: GitHub, number: int, reviews: Iterable[Json]) -> tuple[Remark, ...]:
    """What people who can write have written, oldest first. Strangers' text must never steer an agent."""
    reviews = [review for review in reviews if review["state"] != "DISMISSED"]
    counted = {None, *(review["id"] for review in reviews)}
    lines = github.api.pages(github.path("pulls", number, "comments"))
    sources: dict[Literal["line", "review", "conversation"], Iterable[Json]] = {
        "review": reviews,
        "line": (comment for comment in lines if comment["pull_request_review_id"] in counted),
        "conversation": github.api.pages(github.path("issues", number, "comments")),
    }
    can_write = cache(github.can_write)
    found = [
        _remark(kind, item)
        for kind, items in sources.items()
        for item in items
        if item["user"] and (item.get("body") or "").strip() and not is_bobsleds(item["body"])
        if can_write(item["user"]["login"])
    ]
    return tuple(sorted(found, key=lambda remark: remark.at))
