"""Diffs and logs, a page at a time, so that a huge one opens as fast as a small one."""

import difflib
from functools import lru_cache

from pydantic import NonNegativeInt

from bobsled.contracts.change import Change
from bobsled.contracts.names import ArtifactName
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.drafts import text_of
from bobsled.engine.handle import Handle
from bobsled.engine.logs import entry_of, log_sources
from bobsled.errors import InvalidInput
from bobsled.git import diffs
from bobsled.git.mirror import Mirror
from bobsled.git.patches import FilePatch, numbered, split_by_file
from bobsled.workflow.gates import Look

LINES_A_PAGE = 300
BYTES_A_PAGE = 48_000
_FILES_LISTED = 100


def compared_commits(handle: Handle) -> tuple[str, str]:
    """The candidate and its base; before there is one, the branch and where it left the target."""
    change, mirror = handle.change, handle.mirror
    if candidate := change.current_candidate:
        return candidate.binding.base, mirror.fetch(candidate.commit)
    return mirror.merge_base(handle.target.commit, mirror.fetch(change.head)), change.head


def diff(engine: Engine, id: str) -> Row:
    with engine.holding(id) as handle:
        base, commit = compared_commits(handle)
    patch, paths = diffs.patch(handle.mirror, base, commit), handle.mirror.difference(base, commit).content
    # A file need not be UTF-8, and `git apply` needs its exact bytes.
    text = patch.decode(errors="surrogateescape")
    return {"id": handle.id, "base": base, "commit": commit, "paths": paths, "diff": text}


@lru_cache(maxsize=8)
def _files(mirror: Mirror, old: str, new: str) -> list[FilePatch]:
    return split_by_file(diffs.patch(mirror, old, new).decode(errors="replace"))


def _page_of(files: list[FilePatch], start: int, path: str | None, line: int | None) -> Row:
    starts, total = {}, 0
    for file in files:
        starts[file.path], total = total, total + len(file.lines)
    if wanted := next((file for file in files if file.path == path), None):
        rows = enumerate(numbered(wanted.lines)) if line else ()
        within = next((position for position, row in rows if (row.new or 0) >= (line or 0)), 0)
        start = (starts[wanted.path] + within) // LINES_A_PAGE * LINES_A_PAGE
    start = start if start < total else 0
    shown = []
    for file in files:
        first, last = max(start - starts[file.path], 0), start + LINES_A_PAGE - starts[file.path]
        if last > 0 and first < len(file.lines):
            rows_shown = [row._asdict() for row in numbered(file.lines[:last])][first:]
            shown.append({"path": file.path, "rows": rows_shown})
    near = next((position for position, file in enumerate(files) if shown and file.path == shown[0]["path"]), 0)
    listed = files[max(min(near - 10, len(files) - _FILES_LISTED), 0) :][:_FILES_LISTED]
    index = [{"path": file.path, "added": file.added, "removed": file.removed} for file in listed]
    counts = {"files": len(files), "added": sum(f.added for f in files), "removed": sum(f.removed for f in files)}
    return {"start": start, "size": LINES_A_PAGE, "total": total, "index": index, "shown": shown} | counts


def _lines_starting(files: list[FilePatch], path: str, quote: str, removed: bool) -> list[Row]:
    rows = (row for file in files if file.path == path for row in numbered(file.lines))
    numbers = ((row.old if removed else row.new, row.text) for row in rows if (row.kind == "-") == removed)
    return [{"line": number, "text": text} for number, text in numbers if number and text.startswith(quote)]


def diff_page(
    engine: Engine,
    id: str,
    start: NonNegativeInt = 0,
    path: str | None = None,
    line: int | None = None,
    since: str | None = None,
    find: tuple[tuple[str, str, bool], ...] = (),
) -> Row:
    """The page at `start`, or the one with a file's line. With `since`, what differs from that look at the gate.

    Each of `find` is a path, the start of a line, and whether it is removed. `found` has its matches on all pages.
    """
    with engine.holding(id) as handle:
        base, commit = compared_commits(handle)
        change, mirror = handle.change, handle.mirror
    if since is None:
        files = _files(mirror, base, commit)
    else:
        seen = next((look.terms for look in change.looks if look.digest == since), None)
        if seen is None or seen.binding is None:
            raise InvalidInput("invalid_input", "There was no such look at the pr gate. Open the whole diff.")
        # The target's own new commits are not the change's doing.
        own = {*mirror.difference(base, commit).content, *mirror.difference(seen.binding.base, seen.commit).content}
        files = [file for file in _files(mirror, seen.commit, commit) if file.path in own]
    found = [_lines_starting(files, *wanted) for wanted in find]
    return _page_of(files, start, path, line) | {"commit": commit, "found": found}


def _version(change: Change, name: ArtifactName, digest: str | None) -> str:
    versions = [artifact.digest for artifact in change.artifacts if artifact.name == name]
    if found := next((version for version in reversed(versions) if digest in (None, version)), None):
        return found
    raise InvalidInput("invalid_input", f"{change.id} has no such {name}. Run `bobsled show {change.id}`.")


def artifact(engine: Engine, id: str, artifact: ArtifactName, digest: str | None = None) -> Row:
    """One version's text; by default the newest."""
    version = _version(engine.store.change(engine.store.resolve(id)), artifact, digest)
    return {"digest": version, "text": engine.store.ledger.files.read(version).decode(errors="replace")}


def artifact_diff(
    engine: Engine, id: str, artifact: ArtifactName, old: str, new: str, start: NonNegativeInt = 0
) -> Row:
    change = engine.store.change(engine.store.resolve(id))
    before, after = (text_of(engine.store, _version(change, artifact, d)).split("\n") for d in (old, new))
    lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return _page_of([FilePatch(f"{artifact}.md", lines)] if lines else [], start, None, None)


def look(engine: Engine, id: str, digest: str, record: bool = True) -> Row:
    """Note that this person has this gate before them. Returns their look before it, if it showed something else."""
    with engine.holding(id) as handle:
        person = handle.project.user.operator()
        change = handle.note(Look(digest), person) if record and not engine.store.problem else handle.change
    mine = [seen for seen in change.looks if seen.person.email == person.email and seen.digest != digest]
    earlier = next((seen for seen in reversed(mine) if change.gate and seen.terms.gate == change.gate.name), None)
    return {
        "earlier": earlier
        and {"digest": earlier.digest, "at": earlier.at.isoformat(), "artifacts": earlier.terms.artifacts}
    }


def log_page(engine: Engine, id: str, source: str | None = None, start: NonNegativeInt | None = None) -> Row:
    """Part of one attempt's or receipt's log: by default, the end of the newest."""
    sources = log_sources(engine.plant, engine.store.change(engine.store.resolve(id)))
    chosen = next((s for s in reversed(sources) if source in (None, s.label["source"])), None)
    page: Row = {"sources": [s.label for s in sources], "source": chosen and chosen.label["source"], "entries": []}
    page |= {"start": 0, "size": BYTES_A_PAGE, "total": 0, "live": bool(chosen and chosen.live), "missing": False}
    if chosen is None or not chosen.path.exists():
        return page | {"missing": bool(chosen and not chosen.live)}
    total = chosen.path.stat().st_size
    start = max(total - BYTES_A_PAGE, 0) if start is None or start >= total else start
    with chosen.path.open("rb") as file:
        # A line belongs to the page that it starts in, unless it is longer than a page.
        file.seek(max(start - 1, 0))
        skipped = file.readline(BYTES_A_PAGE) if start else b""
        data = (
            file.read(BYTES_A_PAGE + 1 - len(skipped) if start else BYTES_A_PAGE)
            if skipped[-1:] in b"\n"
            else skipped[1:]
        )
        data += file.readline(BYTES_A_PAGE) if data[-1:] not in b"\n" and skipped[-1:] in b"\n" else b""
    lines = data.split(b"\n")
    whole = lines if lines[-1] and not chosen.live else lines[:-1]
    return page | {"start": start, "total": total, "entries": [entry_of(line, chosen) for line in whole]}
