"""A commit's .gitattributes files as one list of rules, which overrides whatever a workspace's own files say."""

import codecs
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bobsled.git.command import run_git, text_of

# Only these change a file's bytes between the repository and the disk.
_CONVERSIONS = (b"text", b"eol", b"crlf", b"ident", b"filter", b"working-tree-encoding")
# An empty macro of each name keeps a workspace's own macros from adding to it.
NO_CONVERSION = b"".join(b"[attr]%b\n" % name for name in _CONVERSIONS) + b"* !%b\n" % b" !".join(_CONVERSIONS)
_LINE = re.compile(rb'\s*(?:"((?:[^"\\]|\\.)*)"|([^#\s]\S*))(.*)')
_ATTRIBUTES_FILE = re.compile(rb"\x00100\d+ blob (\w+)\t((?:[^\0]*/)?)\.gitattributes(?=\0)")
_SUBMODULE = re.compile(rb"\x00160000 commit (\w+)\t([^\0]+)")
_ARCHIVE = re.compile(rb"\x00\d+ blob (\w+)\t[^\0]*\.(?i:tgz|tar|tar\.gz)(?=\0)")


@dataclass(frozen=True)
class Layout:
    tree: str
    rules: bytes
    """For `info/attributes`."""
    submodules: Mapping[str, str]
    """The commit that each path is pinned to."""
    archives: tuple[str, ...]
    """The blobs of the files that a package manager might take for packages."""


@lru_cache(maxsize=64)
def layout_of(mirror: Path, commit: str) -> Layout:
    # Most of a change's commits differ only in their records, so their content is one tree.
    return _layout(mirror, text_of(run_git(mirror, "rev-parse", f"{commit}^{{tree}}")))


@lru_cache(maxsize=64)
def _layout(mirror: Path, tree: str) -> Layout:
    listing = b"\0" + run_git(mirror, "ls-tree", "-r", "-z", tree).stdout
    files = _ATTRIBUTES_FILE.findall(listing) if b".gitattributes\0" in listing else []
    texts = {folder: run_git(mirror, "cat-file", "blob", blob.decode()).stdout for blob, folder in files}
    submodules = {os.fsdecode(path): pinned.decode() for pinned, path in _SUBMODULE.findall(listing)}
    archives = tuple(blob.decode() for blob in _ARCHIVE.findall(listing))
    return Layout(tree, NO_CONVERSION + b"".join(_rules(texts)), submodules, archives)


def _rules(texts: Mapping[bytes, bytes]) -> Iterator[bytes]:
    """A deeper file overrides those above it, as a later line overrides an earlier one."""
    macros: dict[bytes, Sequence[bytes]] = {b"binary": (b"-text",)}
    macros |= {name[6:]: states for name, states in _lines(texts.get(b"", b"")) if name.startswith(b"[attr]")}
    for folder in sorted(texts, key=len):
        for pattern, states in _lines(texts[folder]):
            if pattern.startswith((b"[attr]", b"!")) or pattern.endswith(b"/"):
                continue
            if kept := list(_expanded(states, macros)):
                yield b'"%b" %b\n' % (_quoted(_from_root(folder, pattern)), b" ".join(kept))


def _lines(text: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    for line in text.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        if found := _LINE.match(line):
            yield found[2] or codecs.escape_decode(found[1])[0], found[3].split()


def _expanded(states: Sequence[bytes], macros: Mapping[bytes, Sequence[bytes]]) -> Iterator[bytes]:
    for state in states:
        if state.lstrip(b"-!").partition(b"=")[0] in _CONVERSIONS:
            yield state
        elif state in macros:
            yield from _expanded(macros[state], {name: body for name, body in macros.items() if name != state})


def _from_root(folder: bytes, pattern: bytes) -> bytes:
    if not folder:
        return pattern
    literal = re.sub(rb"[\\*?\[]", rb"\\\g<0>", folder)
    return b"/" + literal + (pattern.removeprefix(b"/") if b"/" in pattern else b"**/" + pattern)


def _quoted(pattern: bytes) -> bytes:
    return re.sub(rb'[\0-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], pattern)
