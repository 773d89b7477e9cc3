"""Issues, pull requests, reviews and merging."""

from tests.support.github.routing import found, route, user, web
from tests.support.github.state import Denied, Pull, stamp


def _common(fake, issue):
    times = {name: getattr(issue, name) for name in ("created_at", "updated_at", "closed_at")}
    url = web(fake, f"{'pull' if isinstance(issue, Pull) else 'issues'}/{issue.number}")
    words = {"title": issue.title, "body": issue.body, "user": user(issue.author)}
    return {"number": issue.number, "state": issue.state, "html_url": url, **words, **times}


def _summary(fake, pull):
    repository = {"full_name": fake.repository}
    return _common(fake, pull) | {
        "draft": pull.draft,
        "head": {"ref": pull.branch, "sha": pull.head, "repo": repository},
        "base": {"ref": pull.base, "sha": fake.head(pull.base), "repo": repository},
        "merged_at": pull.merge_commit and pull.closed_at,
        # As on GitHub, an unmerged pull request names a commit that is on no branch.
        "merge_commit_sha": pull.merge_commit or "7e57" * 10,
    }


def _whole(fake, pull):
    state = fake.mergeable_state(pull)
    return _summary(fake, pull) | {
        "merged": bool(pull.merge_commit),
        "merged_by": user(pull.merged_by),
        "mergeable": None if state == "unknown" else state != "dirty",
        "mergeable_state": state,
    }


def _written(fake, item, when="created_at"):
    url = web(fake, f"comments/{item['id']}")
    return {"id": item["id"], "user": user(item["by"]), "body": item["body"], "html_url": url, when: item["at"]}


def _require_short(body):
    if len(body.get("body", "")) > 65536 or len(body.get("title", "")) > 256:
        raise Denied(422, "Validation Failed: too long")


@route("GET", r"~/issues/(\d+)", "Issue")
def get_issue(fake, _, number):
    issue = found(fake.issues.get(int(number)))
    reply = _common(fake, issue) | {"repository_url": f"https://api.{fake.host}/repos/{fake.repository}"}
    return reply | ({"pull_request": {}} if isinstance(issue, Pull) else {})


@route("GET", r"~/issues/(\d+)/comments", "IssueComment")
def list_comments(fake, _, number):
    return [_written(fake, comment) for comment in found(fake.issues.get(int(number))).comments]


@route(
    "POST",
    r"~/issues/(\d+)/comments",
    "IssueComment",
    request="ReposOwnerRepoIssuesIssueNumberCommentsPostBody",
    kind="comment",
)
def add_comment(fake, request, number):
    _require_short(request.body)
    found(fake.issues.get(int(number))).comments.append(comment := fake.written(fake.login, request.body["body"]))
    return _written(fake, comment)


@route("GET", "~/pulls", "PullRequestSimple")
def list_pulls(fake, request):
    query = request.query
    # As on GitHub, a head without its owner filters nothing.
    branch = query.get("head", "").partition(":")[2]
    order = "updated_at" if query.get("sort") == "updated" else "created_at"
    return [
        _summary(fake, pull)
        for pull in sorted(fake.pulls.values(), key=lambda it: (getattr(it, order), it.number), reverse=True)
        if query.get("state", "open") in ("all", pull.state)
        if branch in ("", pull.branch) and query.get("base", pull.base) == pull.base
    ]


@route("POST", "~/pulls", "PullRequest", request="ReposOwnerRepoPullsPostBody", kind="open_pull")
def open_pull(fake, request):
    _require_short(body := request.body)
    words = (body["title"], body.get("body"), fake.login, body.get("draft", False))
    return _whole(fake, fake.add_pull(body["head"].rpartition(":")[2], body["base"], *words))


@route("GET", r"~/pulls/(\d+)", "PullRequest")
def get_pull(fake, _, number):
    return _whole(fake, found(fake.pulls.get(int(number))))


@route(
    "PATCH",
    r"~/pulls/(\d+)",
    "PullRequest",
    request="ReposOwnerRepoPullsPullNumberPatchBody",
    kind=lambda body: "close_pull" if "state" in body else "update_body",
)
def edit_pull(fake, request, number):
    _require_short(request.body)
    pull = found(fake.pulls.get(int(number)))
    pull.body, pull.updated_at = request.body.get("body", pull.body), stamp()
    if request.body.get("state") == "closed" and pull.state == "open":
        fake.end(pull)
    return _whole(fake, pull)


@route("GET", r"~/pulls/(\d+)/reviews", "PullRequestReview")
def list_reviews(fake, _, number):
    reviews = found(fake.pulls.get(int(number))).reviews
    return [_written(fake, it, "submitted_at") | {"state": it["state"], "commit_id": it["commit"]} for it in reviews]


@route("GET", r"~/pulls/(\d+)/comments", "PullRequestReviewComment")
def list_line_comments(fake, _, number):
    pull = found(fake.pulls.get(int(number)))
    return [
        _written(fake, it)
        | {"path": it["path"], "original_line": it["line"], "pull_request_review_id": it["review"]}
        | {"original_commit_id": it["commit"], "commit_id": pull.head}
        for it in pull.line_comments
    ]


@route(
    "PUT",
    r"~/pulls/(\d+)/merge",
    "PullRequestMergeResult",
    request="ReposOwnerRepoPullsPullNumberMergePutBody",
    kind="merge",
)
def merge(fake, request, number):
    pull, body = found(fake.pulls.get(int(number))), request.body
    if body.get("sha", pull.head) != pull.head:
        raise Denied(409, "Head branch was modified. Review and try the merge again.")
    message = f"{body.get('commit_title', f'{pull.title} (#{number})')}\n\n{body.get('commit_message', '')}"
    fake.merge_directly(pull, body.get("merge_method", "merge"), fake.login, message.strip() + "\n")
    return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}


@route(
    "PUT",
    r"~/pulls/(\d+)/merge-async",
    "PullRequestMergeAsyncResult",
    request="ReposOwnerRepoPullsPullNumberMergeAsyncPutBody",
    kind="merge",
)
def enqueue(fake, request, number):
    pull, body = found(fake.pulls.get(int(number))), request.body
    assert "bypass_rules" not in body, "Bobsled asked to bypass the rules"
    assert body["merge_action"] == "merge_queue", "the fake merges in the background only through a queue"
    if pull.merge_commit:
        return {"status": "merged", "details": {"message": "Merged", "sha": pull.merge_commit}}
    enqueued = {"status": "enqueued", "details": {"message": "In the merge queue"}}
    if pull.number in fake.queue:
        return enqueued
    if pull.state != "open" or pull.draft:
        return 400, {"status": "failed", "details": {"message": "The pull request cannot be merged"}}
    if body.get("sha", pull.head) != pull.head:
        why = "Head branch was modified"
    elif not fake.queue_method(pull.base):
        why = "The branch has no merge queue"
    elif not (why := (fake.obstacle(pull) or (None, None))[1]):
        fake.queue[pull.number] = fake.login
    uuid = str(next(fake.ids))
    fake.merge_requests[uuid] = {"status": "failed", "details": {"message": why}} if why else enqueued
    details = {"uuid": uuid, "merge_action": "merge_queue", "expected_head_sha": pull.head}
    return 202, {"status": "pending", "details": details}


@route("GET", r"~/pulls/\d+/merge-async/(\w+)", "PullRequestMergeAsyncResult")
def merge_result(fake, _, uuid):
    return found(fake.merge_requests.get(uuid))


@route("POST", "/graphql", None)
def graphql(fake, request):
    """The only replies that are held to no schema: the package has none for GraphQL."""
    text, variables = request.body["query"], request.body["variables"]
    assert text.startswith("query"), text
    if "viewer { login }" in text:
        return {"data": {"viewer": {"login": fake.login}}}
    if "isInMergeQueue" in text:
        return {"data": {"repository": {"pullRequest": {"isInMergeQueue": variables["number"] in fake.queue}}}}
    assert "mergeQueue(branch: $branch)" in text, text
    return {"data": {"repository": {"mergeQueue": fake.queue_method(variables["branch"]) and {"id": "MQ_1"}}}}
