"""A repository on GitHub, and what GitHub says of it. Titles, bodies and summaries are untrusted text."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from bobsled.contracts.base import Record
from bobsled.contracts.github_address import host_name, repository_name
from bobsled.contracts.settings import ANY_CASE, Amount, Setting, VariableName

MergeMethod = Literal["merge", "squash", "rebase"]
CheckState = Literal["passed", "pending", "failed"]


class GitHubSettings(Setting):
    remote: Annotated[str, Field(pattern=r"^\w[\w./-]*$")] = "origin"
    """The remote to fetch from and push to."""
    host: Annotated[str, AfterValidator(host_name)] = "github.com"
    """The only host that is sent the credential. It is never taken from a remote, which nobody has trusted."""
    repository: Annotated[str, AfterValidator(repository_name)] | None = None
    """OWNER/NAME. By default it is read from the remote's URL."""
    credential_env: VariableName | None = None
    """The variable that holds a token. By default, gh uses its own sign-in."""
    merge_method: Annotated[MergeMethod | None, ANY_CASE] = None
    """By default, the first of merge, squash and rebase that the branch allows."""
    poll_seconds: Amount = 30
    """How often each open pull request is read. `show` and `wait` also read it at once."""
    timeout_seconds: Amount = 60
    """The time limit of one request."""
    simulated: bool = False
    """Labels everything from this GitHub as simulated."""


class Issue(Record):
    number: int
    title: str
    body: str
    author: str
    open: bool
    url: str


class PullSummary(Record):
    number: int
    url: str
    title: str
    body: str
    author: str
    state: Literal["open", "closed", "merged"]
    draft: bool
    head: str
    head_branch: str
    head_repository: str | None
    """None once a fork is deleted."""
    base_branch: str
    merge_commit: str | None
    """Only once merged. After a rebase, it is the last of the new commits."""
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None


class Pull(PullSummary):
    merged_by: str | None
    mergeable_state: str
    """GitHub's word: clean, unstable, has_hooks, behind, blocked, dirty, draft, or unknown while it computes."""
    queued: bool | None
    """Whether it is in a merge queue; None when that was not asked."""

    @property
    def ready(self) -> bool:
        """Whether GitHub would merge it for someone who can bypass nothing."""
        return self.state == "open" and not self.draft and self.mergeable_state in ("clean", "unstable", "has_hooks")


class Verdict(Record):
    """One person's standing review."""

    id: int
    login: str
    verdict: Literal["approved", "changes_requested"]
    commit: str | None
    body: str
    url: str
    at: datetime


class Remark(Record):
    """Something that a collaborator wrote on a pull request."""

    kind: Literal["line", "review", "conversation"]
    id: int
    """Unique within its kind."""
    login: str
    body: str
    url: str
    at: datetime
    commit: str | None = None
    path: str | None = None
    line: int | None = None


class OwnedPaths(Record):
    paths: tuple[str, ...]
    owners: tuple[str, ...]
    """As CODEOWNERS spells them."""
    logins: tuple[str, ...]
    """The people whom they stand for, in lower case."""
    unresolved: tuple[str, ...]
    """Owners who stand for nobody here: e-mail addresses, teams out of sight, and people who cannot write."""


class Ownership(Record):
    owned: tuple[OwnedPaths, ...]
    unowned: tuple[str, ...]

    def paths_of(self, login: str) -> tuple[str, ...]:
        return tuple(path for group in self.owned if login.lower() in group.logins for path in group.paths)

    def lacking(self, approvers: Iterable[str]) -> tuple[OwnedPaths, ...]:
        """The owned paths that none of these people owns."""
        approved = {login.lower() for login in approvers}
        return tuple(group for group in self.owned if approved.isdisjoint(group.logins))


class ExpectedCheck(Record):
    name: str
    app_id: int | None = None
    """The app that must report it; with None, anyone may."""


class ReportedCheck(Record):
    name: str
    app_id: int | None
    state: CheckState
    conclusion: str
    """GitHub's own word, such as timed_out, or `missing` for a required check that nobody has reported."""
    summary: str = ""
    url: str = ""


class Checks(Record):
    commit: str
    deciding: tuple[ReportedCheck, ...]
    """The required checks or, where none is required, all that were reported."""
    others: tuple[ReportedCheck, ...]

    @property
    def failed(self) -> tuple[ReportedCheck, ...]:
        return tuple(check for check in self.deciding if check.state == "failed")

    @property
    def state(self) -> CheckState:
        if self.failed:
            return "failed"
        return "pending" if any(check.state == "pending" for check in self.deciding) else "passed"


class WorkflowRun(Record):
    id: int
    attempt: int
    workflow: str
    path: str
    event: str
    branch: str | None
    commit: str
    status: str
    conclusion: str | None
    url: str
    created_at: datetime
    started_at: datetime
    updated_at: datetime
