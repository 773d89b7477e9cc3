"""Doing, and finding again, each mutation of a branch, an issue or a pull request."""

import time

from bobsled.broker.github import text
from bobsled.broker.github.client import GitHub, login_of
from bobsled.broker.github.errors import GitHubError, NoAnswer, Rejected
from bobsled.broker.github.pulls import pull, pulls
from bobsled.broker.github.remote import Remote
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import Pull
from bobsled.contracts.github_mutations import ClosePull, Comment, Done, MergePull, OpenPull, Push, UpdateBody

_PAUSES = (0.1, 0.5, 1, 2, 4, 8)


def _marker(mutation: OpenPull | UpdateBody | Comment) -> str:
    return text.marker(mutation.kind, mutation.id)


def _pull_done(found: Json) -> Done:
    return Done(number=found["number"], url=found["html_url"])


def find_push(remote: Remote, push: Push) -> Done | None:
    head = remote.heads(push.branch).get(push.branch)
    if head == push.commit:
        return Done(commit=push.commit)
    if not push.commit or head in (None, push.old) or not (head := remote.fetch_branch(push.branch)):
        return None
    # Someone may have built on it since. History that the branch had before proves nothing.
    unseen = remote.mirror.git("rev-list", "--ignore-missing", head, *([f"^{push.old}"] if push.old else []))
    return Done(commit=push.commit) if push.commit.encode() in unseen.split() else None


def push(remote: Remote, push: Push) -> Done:
    remote.push(push.branch, push.commit, push.old)
    return Done(commit=push.commit)


def find_opened(github: GitHub, opening: OpenPull) -> Done | None:
    # The base is left out of the search: the marker binds it, and a person may have changed it since.
    for found in pulls(github, head=opening.head):
        own_head = (found.head_repository or "").split("/")[0].lower() == github.owner.lower()
        if own_head and found.head_branch == opening.head and _marker(opening) in found.body:
            return Done(number=found.number, url=found.url)
    return None


def open_pull(github: GitHub, opening: OpenPull) -> Done:
    words = {"title": text.title(opening.title), "body": text.marked(opening.body, _marker(opening))}
    request = {"head": opening.head, "base": opening.base, "draft": opening.draft, **words}
    try:
        return _pull_done(github.api.send("POST", github.path("pulls"), request))
    except Rejected as error:
        if "already exists" not in error.said:
            raise
        raise GitHubError(f"{opening.head} has another open pull request. Close it first.", "exists") from None


def find_updated(github: GitHub, update: UpdateBody) -> Done | None:
    found = pull(github, update.number)
    return Done(number=found.number, url=found.url) if _marker(update) in found.body else None


def update_body(github: GitHub, update: UpdateBody) -> Done:
    kept = text.markers(pull(github, update.number).body, "open_pull")[-1:]
    body = text.marked(update.body, *kept, _marker(update))
    return _pull_done(github.api.send("PATCH", github.path("pulls", update.number), {"body": body}))


def find_comment(github: GitHub, comment: Comment) -> Done | None:
    for found in github.api.pages(github.path("issues", comment.number, "comments")):
        # Anyone can comment, and so copy a marker.
        if _marker(comment) in (found.get("body") or "") and login_of(found["user"]) == github.login:
            return Done(number=found["id"], url=found["html_url"])
    return None


def comment(github: GitHub, comment: Comment) -> Done:
    body = text.marked(comment.body, _marker(comment))
    made = github.api.send("POST", github.path("issues", comment.number, "comments"), {"body": body})
    return Done(number=made["id"], url=made["html_url"])


def find_closed(github: GitHub, closing: ClosePull) -> Done | None:
    found = pull(github, closing.number)
    return Done(number=found.number, url=found.url) if found.state == "closed" else None


def close_pull(github: GitHub, closing: ClosePull) -> Done:
    if pull(github, closing.number).state == "merged":
        raise GitHubError(f"Pull request {closing.number} is merged, so it cannot be closed.", "moved")
    return _pull_done(github.api.send("PATCH", github.path("pulls", closing.number), {"state": "closed"}))


def find_merged(github: GitHub, merging: MergePull) -> Done | None:
    """Whoever merged it: `pull` tells who."""
    found = pull(github, merging.number, queue=merging.method == "queue")
    if (found.head, found.base_branch) != (merging.head, merging.base):
        return None
    done = Done(number=found.number, url=found.url, commit=found.merge_commit, queued=bool(found.queued))
    return done if found.state == "merged" or found.queued else None


def _require_mergeable(found: Pull, merging: MergePull) -> None:
    if (found.head, found.base_branch) != (merging.head, merging.base):
        now = f"{found.head[:12]} into {found.base_branch}"
        raise GitHubError(f"Pull request {found.number} now merges {now}, so it was not merged.", "moved")
    # For an administrator, GitHub merges a blocked pull request without being asked to bypass anything.
    if found.state != "open" or not (found.ready or merging.method == "queue"):
        state = found.mergeable_state if found.state == "open" else found.state
        raise GitHubError(f"Pull request {found.number} is {state} on GitHub, so it was not merged.", "not_mergeable")


def merge(github: GitHub, merging: MergePull) -> Done:
    _require_mergeable(found := pull(github, merging.number), merging)
    done = Done(number=found.number, url=found.url)
    try:
        if merging.method == "queue":
            commit = _enqueue(github, merging)
            return done.but(commit=commit, queued=commit is None)
        request = {"sha": merging.head, "merge_method": merging.method}
        if merging.title:
            request["commit_title"] = merging.title
        if merging.message is not None:
            request["commit_message"] = merging.message
        return done.but(commit=github.api.send("PUT", github.path("pulls", found.number, "merge"), request)["sha"])
    except Rejected as error:
        if "already in progress" in error.said or (error.status == 409 and merging.method == "queue"):
            raise NoAnswer(f"An earlier request to merge pull request {found.number} is still pending.") from None
        if error.status not in (400, 405, 409):
            raise
        # GitHub says this of the base for a while after it has moved, until its trial merge is made anew.
        moved = error.status == 409 or "Base branch was modified" in error.said
        raise GitHubError(error.message, "moved" if moved else "not_mergeable") from None


def _enqueue(github: GitHub, merging: MergePull) -> str | None:
    """Returns the merge commit if the queue has been that quick."""
    path = github.path("pulls", merging.number, "merge-async")
    result = github.api.send("PUT", path, {"sha": merging.head, "merge_action": "merge_queue"})
    pauses = iter(_PAUSES)
    while result["status"] == "pending":
        if not (pause := next(pauses, None)):
            raise NoAnswer(f"GitHub has not yet decided whether to queue pull request {merging.number}.")
        time.sleep(pause)
        try:
            result = github.api.get(f"{path}/{result['details']['uuid']}")
        except GitHubError as error:
            raise NoAnswer(f"GitHub took the request to queue pull request {merging.number}. {error}") from None
    if result["status"] == "failed":
        raise GitHubError(f"GitHub did not queue the pull request: {result['details']['message']}", "not_mergeable")
    return str(result["details"]["sha"]) if result["status"] == "merged" else None
