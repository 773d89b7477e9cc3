"""Everything that Bobsled may do on GitHub, as values that a journal can store, and what comes of each."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from bobsled.contracts.base import Record, digest
from bobsled.contracts.github import MergeMethod

CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
RefName = Annotated[str, Field(pattern=r"^[^\x00-\x20~^:?*\[\\-][^\x00-\x20~^:?*\[\\]*$")]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
# GitHub rewrites any other name, and the asset could then not be found again.
AssetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*$")]


class _Mutation(Record):
    key: str
    """What this is for, in the caller's terms, such as a change's id and a round."""
    _incidental: ClassVar[tuple[str, ...]] = ()

    @property
    def id(self) -> str:
        """The same for the same deed, even where its wording was made anew."""
        return digest(self.model_dump(exclude=set(self._incidental)))[:32]


class Push(_Mutation):
    kind: Literal["push"] = "push"
    branch: RefName
    commit: CommitId | None
    """None deletes the branch."""
    old: CommitId | None
    """Where the branch must be now; None if it must not exist."""


class OpenPull(_Mutation):
    kind: Literal["open_pull"] = "open_pull"
    head: RefName
    base: RefName
    title: str
    body: str
    draft: bool = False
    _incidental = ("title", "body", "draft")


class UpdateBody(_Mutation):
    kind: Literal["update_body"] = "update_body"
    number: PositiveInt
    body: str


class Comment(_Mutation):
    """On an issue or a pull request. There is one for each key."""

    kind: Literal["comment"] = "comment"
    number: PositiveInt
    body: str
    _incidental = ("body",)


class ClosePull(_Mutation):
    kind: Literal["close_pull"] = "close_pull"
    number: PositiveInt


class MergePull(_Mutation):
    kind: Literal["merge"] = "merge"
    number: PositiveInt
    head: CommitId
    base: RefName
    method: MergeMethod | Literal["queue"]
    title: str | None = None
    message: str | None = None
    _incidental = ("title", "message")


class CreateTag(_Mutation):
    kind: Literal["create_tag"] = "create_tag"
    tag: RefName
    commit: CommitId


class DraftRelease(_Mutation):
    kind: Literal["draft_release"] = "draft_release"
    tag: RefName
    commit: CommitId
    title: str
    body: str = ""
    prerelease: bool = False
    _incidental = ("title", "body")


class UploadAsset(_Mutation):
    kind: Literal["upload_asset"] = "upload_asset"
    release: PositiveInt
    name: AssetName
    sha256: Sha256
    path: str
    _incidental = ("path",)


class PublishRelease(_Mutation):
    """Only if its tag is at `commit` and it has exactly these assets."""

    kind: Literal["publish_release"] = "publish_release"
    release: PositiveInt
    commit: CommitId
    assets: dict[AssetName, Sha256] = {}


Mutation = Annotated[
    Push
    | OpenPull
    | UpdateBody
    | Comment
    | ClosePull
    | MergePull
    | CreateTag
    | DraftRelease
    | UploadAsset
    | PublishRelease,
    Field(discriminator="kind"),
]


class Done(Record):
    status: Literal["done"] = "done"
    number: int | None = None
    """A pull request's number, or the id of a comment, release or asset."""
    url: str | None = None
    commit: str | None = None
    """What was pushed, tagged or merged."""
    queued: bool = False
    """A merge queue has the pull request, and has not merged it."""


class Refused(Record):
    """It was certainly not done."""

    status: Literal["refused"] = "refused"
    code: str
    """moved, not_mergeable, exists, digest_mismatch, rate_limited, unreachable, login, repository or github."""
    reason: str
    retry_at: datetime | None = None


class Unknown(Record):
    """It may have been done. Look for it before doing anything else."""

    status: Literal["unknown"] = "unknown"
    reason: str


Outcome = Annotated[Done | Refused | Unknown, Field(discriminator="status")]
