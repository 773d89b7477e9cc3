"""Package managers' downloads, kept between runs. A run gets a copy, so what it writes there reaches no other run.

The kept set is taken only from set-up on the target's own files, in a new home, before any agent or check has run.
"""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.contracts.base import digest, digest_bytes
from bobsled.contracts.names import RECORDS_DIR
from bobsled.environments.files import remove
from bobsled.git.attributes import layout_of
from bobsled.git.command import run_git

# Never what is built from the project's own files: pip's `wheels`, uv's `path` and `editable`, Go's build cache.
_DOWNLOADS = (
    *(".cache/pip/http", ".cache/pip/http-v2"),
    *(".cache/uv/simple-v*", ".cache/uv/wheels-v*", ".cache/uv/git-v*", ".local/share/uv/python"),
    *(f".cache/uv/sdists-v*/{origin}" for origin in ("pypi", "index", "git")),
    *(".npm/_cacache", ".cache/node/corepack"),
    *(".cache/pnpm/metadata*", ".cache/pnpm/v*/metadata*"),
    *(".local/share/pnpm/store/v*/files", ".local/share/pnpm/store/v*/index*"),
    *(".local/share/pnpm/.tools", ".local/share/pnpm/package-manager-store"),
    "go/pkg/mod/cache/download",
    *(".cargo/registry/index", ".cargo/registry/cache", ".cargo/git/db"),
)
# The workspace and the home are two mounts, and pnpm would then put its store in the workspace.
_PNPM_SETTINGS = {".config/pnpm/rc": "store-dir={}\n", ".config/pnpm/config.yaml": "storeDir: {}\n"}
_LIFE_SECONDS = 30 * 86_400


class Downloads:
    def __init__(self, site: Site, home: Path, seen_home: str, submodules: Iterable[str]) -> None:
        """`submodules` are the commits of those that are checked out."""
        self._site = site
        self._home = home
        self._seen_home = seen_home
        # npm keeps an archive of the repository's own as if it were a download, and then never opens the file.
        archives = [layout_of(Path(site.mirror), commit).archives for commit in (site.commit, *submodules)]
        key = digest([site.source or site.mirror, site.environment.execution, site.setup, site.registries, archives])
        self._shelf = Path(site.data_home, "downloads", key[:24])
        self._kept, self._names = self._shelf / "kept", self._shelf / "names"
        # The home of a continued session has been an agent's.
        self._is_new = not any(home.iterdir())

    def lend(self, note: Callable[[str], None]) -> None:
        if not self._is_new:
            return
        forget_old_downloads(self._shelf)
        with _locked(self._shelf, fcntl.LOCK_SH):
            if self._kept.exists():
                try:
                    _copy(f"{self._kept}/.", self._home)
                    note("Set-up starts from a copy of the target's downloads.")
                except OSError as error:
                    remove(self._home)
                    self._home.mkdir()
                    note(f"The kept downloads could not be copied, so set-up starts without them: {error}")
        for name, text in _PNPM_SETTINGS.items():
            (self._home / name).parent.mkdir(parents=True, exist_ok=True)
            (self._home / name).write_text(text.format(f"{self._seen_home}/.local/share/pnpm/store"))

    def keep_if_trusted(self, note: Callable[[str], None]) -> None:
        """Call it right after set-up has passed."""
        if not self._is_new or not self._is_bare_target():
            return
        draft = self._shelf / f"draft-{os.urandom(6).hex()}"
        try:
            files, links = self._survey()
            names = digest_bytes(os.fsencode("\0".join(sorted((*files, *links)))))
            if not files or (self._names.exists() and self._names.read_text() == names):
                return
            self._write(draft, files, links)
            with _locked(self._shelf, fcntl.LOCK_EX):
                if self._kept.exists():
                    self._kept.rename(draft.with_suffix(".old"))
                else:
                    (self._shelf / "begun").touch()
                draft.rename(self._kept)
                self._names.write_text(names)
        except OSError as error:
            note(f"The downloads could not be kept for later runs: {error}")
        finally:
            remove(draft)
            remove(draft.with_suffix(".old"))

    def _is_bare_target(self) -> bool:
        site = self._site
        same = ("diff-tree", "--quiet", "-r", site.base, site.commit, "--", f":(exclude){RECORDS_DIR}")
        return run_git(Path(site.mirror), *same, allow=(0, 1)).returncode == 0

    def _survey(self) -> tuple[set[str], dict[str, str]]:
        """Plain files and symlinks, from the home. A link brings what it leads to: uv keeps its wheels that way."""
        home, files, links, seen = self._home.resolve(), set[str](), dict[str, str](), set[str]()
        tops = [path for pattern in _DOWNLOADS for path in home.glob(pattern)]
        pending = [str(path.relative_to(home)) for path in tops if path.parent.resolve() == path.parent]
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            if (path := home / name).is_symlink():
                target = os.path.normpath(Path(self._seen_home, name).parent / path.readlink())
                inner = os.path.relpath(target, self._seen_home)
                if inner.split("/")[0] not in (".", "..") and (home / inner).parent.resolve() == (home / inner).parent:
                    links[name] = os.path.relpath(home / inner, path.parent)
                    pending.append(inner)
            elif path.is_dir():
                pending += (f"{name}/{entry.name}" for entry in os.scandir(path))
            elif path.is_file():
                files.add(name)
        return files, links

    def _write(self, draft: Path, files: set[str], links: dict[str, str]) -> None:
        for folder in {name.rpartition("/")[0] for name in (*files, *links)}:
            (draft / folder).mkdir(parents=True, exist_ok=True)
        for name in files:
            shutil.copy2(self._home / name, draft / name)
        for name, target in links.items():
            (draft / name).symlink_to(target)


def forget_old_downloads(shelf: Path) -> None:
    """A kept set only grows, so it is begun anew each month."""
    with _locked(shelf, fcntl.LOCK_SH):
        is_old = (shelf / "begun").exists() and time.time() - (shelf / "begun").stat().st_mtime > _LIFE_SECONDS
    if is_old:
        with _locked(shelf, fcntl.LOCK_EX):
            for name in ("names", "kept", *(draft.name for draft in shelf.glob("draft-*")), "begun"):
                remove(shelf / name)


@contextmanager
def _locked(shelf: Path, how: int) -> Iterator[None]:
    shelf.mkdir(parents=True, exist_ok=True)
    with (shelf / "lock").open("w") as lock:
        fcntl.flock(lock, how)
        yield


def _copy(source: str, target: Path) -> None:
    # Several times as fast as shutil, and it shares blocks where the file system can.
    done = subprocess.run(["/bin/cp", "-a", source, target], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(done.stderr.partition("\n")[0])
