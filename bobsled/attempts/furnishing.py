"""What a workspace needs besides its commit's own files: submodules, Git LFS content and listed ignored files."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from bobsled.contracts.attempts import Site
from bobsled.contracts.base import digest_bytes
from bobsled.contracts.paths import matches
from bobsled.environments.execution import find_program
from bobsled.errors import Refusal
from bobsled.git import lfs
from bobsled.git.attributes import layout_of
from bobsled.git.checkout import Baseline, Checkout
from bobsled.git.working_copy import fetch_submodule, ignored_files, submodule_repository


class Lacking(Refusal):
    """The machine lacks something that the workspace needs, so no agent's edit could put it right."""

    def __init__(self, message: str) -> None:
        super().__init__("environment", message)


def lfs_store(site: Site) -> lfs.Store:
    return lfs.Store.of(Path(site.source or site.mirror))


class Furnisher:
    """Works in a folder in which nothing has run yet."""

    def __init__(self, site: Site, checkout: Checkout, borrow_from: str | None, note: Callable[[str], None]) -> None:
        self._site = site
        self._checkout = checkout
        self._borrow_from = borrow_from
        self._note = note
        self._source = Path(site.source) if site.source else None

    def for_writing(self) -> Baseline:
        """Raises Lacking."""
        self._fill_pointers(self._checkout, self._source, "")
        self._checkout.settle()
        return self._with_submodules(whole=True).but(copied=dict(self._copy_ignored()))

    def for_reading(self) -> Baseline:
        """A reader is given the submodules that are at hand, and nothing that only a build needs."""
        return self._with_submodules(whole=False)

    def _with_submodules(self, whole: bool) -> Baseline:
        found = dict(self._submodules(self._checkout, self._source, "", whole))
        empty = tuple(path for path, commit in found.items() if not commit)
        return Baseline(empty_submodules=empty, submodules={path: commit for path, commit in found.items() if commit})

    def _submodules(
        self, parent: Checkout, source: Path | None, prefix: str, whole: bool
    ) -> Iterator[tuple[str, str | None]]:
        for name, commit in layout_of(parent.mirror, parent.commit).submodules.items():
            path = prefix + name
            if matches(path, self._site.workspaces.skip_submodules):
                self._note(f"The submodule {path} is left empty, as `workspaces.skip_submodules` says.")
                yield path, None
                continue
            clone = submodule_repository(source, name) if source else None
            if not fetch_submodule(parent.mirror, clone, commit):
                if whole:
                    raise Lacking(self._no_submodule(path, commit, clone))
                yield path, None
                continue
            inner = self._checkout.submodule(path, commit)
            inner.create(layout_of(inner.mirror, commit).rules)
            inner.write_files()
            if whole:
                self._fill_pointers(inner, clone, f"{path}/")
            inner.settle()
            inner.write_repository(commit, self._borrow_from)
            yield path, commit
            yield from self._submodules(inner, clone, f"{path}/", whole)

    def _no_submodule(self, path: str, commit: str, clone: Path | None) -> str:
        get = (
            f"git -C {shlex.quote(path)} fetch origin {commit}" if clone else "git submodule update --init --recursive"
        )
        return (
            f"The submodule {path} is pinned to {commit[:12]}, which your clone does not have. "
            f"Run `{get}` in {self._source or 'the repository'}. If nothing needs it, list it under "
            "`workspaces.skip_submodules` in .bobsled/config.yaml."
        )

    def _fill_pointers(self, checkout: Checkout, source: Path | None, prefix: str) -> None:
        # A change may begin to use LFS, and its pointers must not pass for content either.
        paths = checkout.stored_in_lfs(layout_of(checkout.mirror, checkout.commit).rules)
        pointers = {path: digest for path in paths if (digest := lfs.pointed_at(checkout.folder / path))}
        if not pointers:
            return
        if not find_program("git-lfs", self._site.path):
            raise Lacking(
                f"{prefix}{min(pointers)} is stored in Git LFS, and git-lfs is not on PATH. Install it "
                "(`sudo apt-get install git-lfs`, or `brew install git-lfs`), then run `git lfs pull`."
            )
        store = lfs.Store.of(source or checkout.mirror)
        for path, digest in pointers.items():
            if not store.fill(checkout.folder / path, digest):
                raise Lacking(
                    f"{prefix}{path} is stored in Git LFS, and your clone lacks its content, or has it damaged. "
                    f"Run `git fetch && git lfs fetch --all` in {source or 'the repository'}."
                )

    def _copy_ignored(self) -> Iterator[tuple[str, str]]:
        patterns, folder = self._site.workspaces.copy_ignored, self._checkout.folder
        if self._source is None or not patterns:
            return
        found = ignored_files(self._source, patterns)
        for pattern in patterns:
            if any(matches(path, [pattern]) for path in found):
                continue
            if re.search(r"[*?]", pattern) or (folder / pattern).exists():
                self._note(f"No ignored file matches {pattern}, which `workspaces.copy_ignored` lists.")
                continue
            cause = "git does not ignore it" if (self._source / pattern).exists() else f"it is not in {self._source}"
            remedy = "Make it an ignored file there, or take it off the list in .bobsled/config.yaml."
            raise Lacking(f"`workspaces.copy_ignored` lists {pattern}, but {cause}. {remedy}")
        for path in found:
            place, above = folder / path, [folder / parent for parent in PurePosixPath(path).parents]
            # A symlink of the commit's could lead the copy anywhere on this machine.
            if any(step.is_symlink() or step.is_file() for step in (place, *above)) or place.exists():
                self._note(f"{path} is not copied from your working copy, since the commit has something in its way.")
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self._source / path, place)
            digest = digest_bytes(place.read_bytes())
            self._note(f"Copied {path} from your working copy (SHA-256 {digest[:12]}).")
            yield path, digest
