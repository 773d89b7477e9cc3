"""Doing, and finding again, each step of a release: tag, draft, assets, publication."""

import hashlib
from pathlib import Path
from urllib.parse import urlencode

from bobsled.broker.github import text
from bobsled.broker.github.client import GitHub
from bobsled.broker.github.errors import GitHubError, NoAnswer
from bobsled.broker.github.transport import Json
from bobsled.contracts.base import digest_bytes
from bobsled.contracts.github_mutations import CreateTag, Done, DraftRelease, PublishRelease, UploadAsset


def tagged(github: GitHub, tag: str) -> str | None:
    """The commit that a tag names, if there is such a tag."""
    found = github.api.get_or_none(github.path("git", "ref", "tags", tag))
    while found and found["object"]["type"] == "tag":
        found = github.api.get(github.path("git", "tags", found["object"]["sha"]))
    return str(found["object"]["sha"]) if found else None


def _require_tag(github: GitHub, tag: str, commit: str) -> None:
    # GitHub releases wherever the tag is, whatever commit the release names.
    if (found := tagged(github, tag)) != commit:
        where = f"is at {found[:12]}" if found else "does not exist"
        raise GitHubError(f"The tag {tag} should be at {commit[:12]}, but {where}. Nothing was released.", "moved")


def find_tag(github: GitHub, tag: CreateTag) -> Done | None:
    return Done(commit=tag.commit) if tagged(github, tag.tag) == tag.commit else None


def create_tag(github: GitHub, tag: CreateTag) -> Done:
    if (other := tagged(github, tag.tag)) not in (None, tag.commit):
        raise GitHubError(f"The tag {tag.tag} is already at {other!s:.12}. Choose another.", "exists")
    github.api.send("POST", github.path("git", "refs"), {"ref": f"refs/tags/{tag.tag}", "sha": tag.commit})
    return Done(commit=tag.commit)


def _releases(github: GitHub, tag: str) -> list[Json]:
    """Only the list shows drafts, and a tag may have several."""
    return [release for release in github.api.pages(github.path("releases")) if release["tag_name"] == tag]


def _release_done(release: Json, commit: str) -> Done:
    return Done(number=release["id"], url=release["html_url"], commit=commit)


def find_draft(github: GitHub, draft: DraftRelease) -> Done | None:
    marker = text.marker(draft.kind, draft.id)
    own = (release for release in _releases(github, draft.tag) if marker in (release.get("body") or ""))
    return next((_release_done(release, draft.commit) for release in own), None)


def draft_release(github: GitHub, draft: DraftRelease) -> Done:
    _require_tag(github, draft.tag, draft.commit)
    if others := _releases(github, draft.tag):
        raise GitHubError(f"{draft.tag} already has a release, {others[0]['html_url']}. Choose another tag.", "exists")
    words = {"name": text.title(draft.title), "body": text.marked(draft.body, text.marker(draft.kind, draft.id))}
    request = {"tag_name": draft.tag, "target_commitish": draft.commit, "draft": True, "prerelease": draft.prerelease}
    return _release_done(github.api.send("POST", github.path("releases"), request | words), draft.commit)


def _assets(github: GitHub, release: int) -> dict[str, Json]:
    return {asset["name"]: asset for asset in github.api.pages(github.path("releases", release, "assets"))}


def _sha256(github: GitHub, asset: Json) -> str | None:
    """None for the stub that a broken upload leaves."""
    if asset["state"] != "uploaded":
        return None
    if (stated := asset.get("digest") or "").startswith("sha256:"):
        return stated.removeprefix("sha256:")
    return digest_bytes(github.api.download(github.path("releases", "assets", asset["id"])))


def _asset_done(asset: Json) -> Done:
    return Done(number=asset["id"], url=asset["browser_download_url"])


def find_asset(github: GitHub, upload: UploadAsset) -> Done | None:
    asset = _assets(github, upload.release).get(upload.name)
    return _asset_done(asset) if asset and _sha256(github, asset) == upload.sha256 else None


def _require_content(upload: UploadAsset) -> Path:
    path = Path(upload.path).absolute()
    try:
        with path.open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise GitHubError(f"{path} cannot be read: {error.strerror}. Build it again.", "digest_mismatch") from None
    if actual != upload.sha256:
        raise GitHubError(f"{path} has changed since its digest was taken. Build it again.", "digest_mismatch")
    return path


def upload_asset(github: GitHub, upload: UploadAsset) -> Done:
    path, release = _require_content(upload), github.api.get(github.path("releases", upload.release))
    if not release["draft"]:
        raise GitHubError(f"{release['tag_name']} is published, so its assets stay as they are.", "exists")
    if earlier := _assets(github, upload.release).get(upload.name):
        if earlier["state"] == "uploaded":
            problem = f"The draft {release['tag_name']} has another {upload.name}"
            raise GitHubError(f"{problem}. Delete that on GitHub, or choose another tag.", "digest_mismatch")
        github.api.send("DELETE", github.path("releases", "assets", earlier["id"]))
    address = f"{release['upload_url'].partition('{')[0]}?{urlencode({'name': upload.name})}"
    asset = github.api.send("POST", address, path)
    try:
        arrived = _sha256(github, asset)
    except GitHubError as error:
        raise NoAnswer(f"{upload.name} was uploaded, but could not be compared. {error}") from None
    if arrived != upload.sha256:
        github.api.send("DELETE", github.path("releases", "assets", asset["id"]))
        raise GitHubError(f"{upload.name} arrived changed, and was removed. Upload it again.", "digest_mismatch")
    return _asset_done(asset)


def _require_as_approved(github: GitHub, release: Json, publishing: PublishRelease) -> None:
    _require_tag(github, release["tag_name"], publishing.commit)
    actual = {name: _sha256(github, asset) or "" for name, asset in _assets(github, publishing.release).items()}
    if differing := sorted({name for name, _ in actual.items() ^ publishing.assets.items()}):
        problem = f"In the release {release['tag_name']}, these assets are missing, added or changed"
        raise GitHubError(f"{problem}: {', '.join(differing)}. Put that right on GitHub.", "digest_mismatch")


def find_published(github: GitHub, publishing: PublishRelease) -> Done | None:
    """Raises if it is public with another commit or other assets: that is neither done nor safe to do."""
    if (release := github.api.get(github.path("releases", publishing.release)))["draft"]:
        return None
    _require_as_approved(github, release, publishing)
    return _release_done(release, publishing.commit)


def publish_release(github: GitHub, publishing: PublishRelease) -> Done:
    path = github.path("releases", publishing.release)
    _require_as_approved(github, release := github.api.get(path), publishing)
    published = github.api.send("PATCH", path, {"draft": False, "tag_name": release["tag_name"]})
    return _release_done(published, publishing.commit)
