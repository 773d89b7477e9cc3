"""The one way to change anything on GitHub, and to learn afterwards whether it was changed."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bobsled.broker.github import pull_mutations as pulls
from bobsled.broker.github import release_mutations as releases
from bobsled.broker.github.errors import NoAnswer, RateLimited
from bobsled.broker.github.remote import Remote
from bobsled.contracts.github_mutations import Done, Mutation, Outcome, Refused, Unknown
from bobsled.errors import Refusal


class _Way(NamedTuple):
    do: Callable[[Any, Any], Done]
    find: Callable[[Any, Any], Done | None]


_WAYS = {
    "push": _Way(pulls.push, pulls.find_push),
    "open_pull": _Way(pulls.open_pull, pulls.find_opened),
    "update_body": _Way(pulls.update_body, pulls.find_updated),
    "comment": _Way(pulls.comment, pulls.find_comment),
    "close_pull": _Way(pulls.close_pull, pulls.find_closed),
    "merge": _Way(pulls.merge, pulls.find_merged),
    "create_tag": _Way(releases.create_tag, releases.find_tag),
    "draft_release": _Way(releases.draft_release, releases.find_draft),
    "upload_asset": _Way(releases.upload_asset, releases.find_asset),
    "publish_release": _Way(releases.publish_release, releases.find_published),
}


def _through(remote: Remote, mutation: Mutation) -> object:
    return remote if mutation.kind == "push" else remote.github


def find(remote: Remote, mutation: Mutation) -> Done | None:
    """Look for what the mutation would have made, changing nothing. Raises if GitHub cannot say.

    None means that it is not there now: a request that timed out may still be on its way.
    """
    return _WAYS[mutation.kind].find(_through(remote, mutation), mutation)


def perform(remote: Remote, mutation: Mutation, *, looked: bool = False) -> Outcome:
    """Do it, unless it is found done. Nothing is ever sent twice here: what follows `Unknown` is the caller's.

    With `looked`, the caller has just failed to find it.
    """
    try:
        found = None if looked else find(remote, mutation)
        return found or _WAYS[mutation.kind].do(_through(remote, mutation), mutation)
    except NoAnswer as error:
        return Unknown(reason=error.message)
    except Refusal as error:
        retry_at = error.retry_at if isinstance(error, RateLimited) else None
        return Refused(code=error.code, reason=error.message, retry_at=retry_at)
