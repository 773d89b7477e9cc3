"""Commits with no history behind them, and mirrors that hold nothing else."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from bobsled.contracts.names import RECORDS_DIR
from bobsled.contracts.paths import matches
from bobsled.git.command import paths_of, run_git, text_of
from bobsled.git.mirror import BOBSLED, Entry, Mirror

Files = dict[str, Entry]
# Fixed, so that the same files always make the same commit, and its date gives nothing away.
STAMP = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", BOBSLED.name), ("EMAIL", BOBSLED.email), ("DATE", "2000-01-01T00:00:00Z"))
}


def files_of(mirror: Mirror, revision: str) -> Files:
    """The content of a commit or tree. Unlike `Mirror.entries` it is not cached: a history has many whole trees."""
    rows = (row.split("\t", 1) for row in paths_of(run_git(mirror.path, "ls-tree", "-r", "-z", revision)))
    return {path: Entry(*head.split()[::2]) for head, path in rows if not path.startswith(f"{RECORDS_DIR}/")}


def written(mirror: Mirror, files: Files, texts: Mapping[str, str]) -> Files:
    """`files` with these texts put in. A file that was executable stays so."""
    blobs = {path: mirror.git("hash-object", "-w", "--stdin", stdin=text.encode()) for path, text in texts.items()}
    modes = {path: files[path].mode for path in texts if path in files and files[path].is_file}
    return files | {path: Entry(modes.get(path, "100644"), blob.decode().strip()) for path, blob in blobs.items()}


def only(files: Files, patterns: Iterable[str]) -> Files:
    return {path: entry for path, entry in files.items() if matches(path, patterns)}


def overlaid(files: Files, other: Files, patterns: Iterable[str]) -> Files:
    """`files`, with all that the patterns name as `other` has it: replaced, added or gone."""
    return {path: entry for path, entry in files.items() if not matches(path, patterns)} | only(other, patterns)


def differing(first: Files, second: Files) -> tuple[str, ...]:
    return tuple(sorted(path for path in first.keys() | second.keys() if first.get(path) != second.get(path)))


def commit_of(mirror: Mirror, files: Files, parent: str | None = None) -> str:
    rows = b"".join(os.fsencode(f"{entry.mode} {entry.object_id}\t{path}\0") for path, entry in files.items())
    with TemporaryDirectory(dir=mirror.path) as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        run_git(mirror.path, "update-index", "-z", "--index-info", stdin=rows, env=index)
        tree = text_of(run_git(mirror.path, "write-tree", env=index))
    message = ("-m", "The change", "-p", parent) if parent else ("-m", "The repository")
    return text_of(run_git(mirror.path, "commit-tree", *message, tree, env=STAMP))


def bundle_of(mirror: Mirror, commit: str) -> bytes:
    header = f"# v3 git bundle\n@object-format=sha{1 if len(commit) == 40 else 256}\n{commit} refs/heads/task\n\n"
    return header.encode() + mirror.pack(commit, ())


def unbundle(path: Path, bundle: bytes, commit: str) -> Mirror:
    """Add a bundle's commit to the mirror at `path`, which is made if need be."""
    file = path.with_suffix(".bundle")
    file.write_bytes(bundle)
    mirror = Mirror(path, file)
    mirror.fetch(commit)
    file.unlink()
    return mirror
