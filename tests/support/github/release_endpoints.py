"""Tags, releases and their assets."""

import hashlib

from tests.support.github.routing import found, route, web
from tests.support.github.state import Denied


def _release(fake, release):
    uploads = "uploads.github.com" if fake.host == "github.com" else f"{fake.host}/api/uploads"
    address = f"https://{uploads}/repos/{fake.repository}/releases/{release['id']}/assets{{?name,label}}"
    return release | {"upload_url": address, "html_url": web(fake, f"releases/tag/{release['tag_name']}")}


def _asset(fake, asset):
    stated = fake.asset_digests and asset["state"] == "uploaded"
    return {name: asset[name] for name in ("id", "name", "state")} | {
        "size": len(asset["content"]),
        "digest": f"sha256:{hashlib.sha256(asset['content']).hexdigest()}" if stated else None,
        "browser_download_url": web(fake, f"releases/download/{asset['release']}/{asset['name']}"),
    }


def _object(fake, name):
    return {"sha": fake.bare.git("rev-parse", name), "type": fake.bare.git("cat-file", "-t", name)}


@route("GET", "~/git/ref/(.+)", "GitRef")
def get_ref(fake, _, name):
    return {"ref": f"refs/{name}", "object": _object(fake, found(fake.bare.refs.get(f"refs/{name}")))}


@route("GET", r"~/git/tags/(\w+)", "GitTag")
def get_tag(fake, _, sha):
    return {"sha": sha, "object": _object(fake, f"{sha}^{{}}")}


@route("POST", "~/git/refs", "GitRef", request="ReposOwnerRepoGitRefsPostBody", kind="create_tag")
def create_ref(fake, request):
    ref, sha = request.body["ref"], request.body["sha"]
    if ref in fake.bare.refs:
        raise Denied(422, "Reference already exists")
    if fake.bare.run("cat-file", "-e", sha).returncode:
        raise Denied(422, "Object does not exist")
    fake.bare.set_ref(ref, sha)
    return get_ref(fake, request, ref.removeprefix("refs/"))


@route("GET", "~/releases", "Release")
def list_releases(fake, _):
    return [_release(fake, release) for release in reversed(fake.releases.values())]


@route("POST", "~/releases", "Release", request="ReposOwnerRepoReleasesPostBody", kind="draft_release")
def create_release(fake, request):
    # As on GitHub, a tag may have any number of drafts.
    release = {"id": next(fake.ids), "draft": False, **request.body}
    return _release(fake, fake.releases.setdefault(release["id"], release))


@route("GET", r"~/releases/(\d+)", "Release")
def get_release(fake, _, number):
    return _release(fake, found(fake.releases.get(int(number))))


@route(
    "PATCH", r"~/releases/(\d+)", "Release", request="ReposOwnerRepoReleasesReleaseIdPatchBody", kind="publish_release"
)
def edit_release(fake, request, number):
    (release := found(fake.releases.get(int(number)))).update(request.body)
    return _release(fake, release)


@route("GET", r"~/releases/(\d+)/assets", "ReleaseAsset")
def list_assets(fake, _, number):
    found(fake.releases.get(int(number)))
    return [_asset(fake, asset) for asset in fake.assets.values() if asset["release"] == int(number)]


@route("POST", r"~/releases/(\d+)/assets", "ReleaseAsset", kind="upload_asset")
def upload_asset(fake, request, number):
    if "Content-Length" not in request.headers:
        raise Denied(400, "Bad Content-Length")
    if any(asset["name"] == request.query["name"] for asset in list_assets(fake, request, number)):
        raise Denied(422, "Validation Failed: already_exists")
    return _asset(fake, fake.add_asset(int(number), request.query["name"], request.body))


@route("GET", r"~/releases/assets/(\d+)", "ReleaseAsset")
def get_asset(fake, request, number):
    asset = found(fake.assets.get(int(number)))
    return asset["content"] if request.headers["Accept"] == "application/octet-stream" else _asset(fake, asset)


@route("DELETE", r"~/releases/assets/(\d+)", None, kind="delete_asset")
def delete_asset(fake, _, number):
    found(fake.assets.pop(int(number), None))
    return 204, None
