"""A repository of one commit, made for a measurement, with sites to run agents and checks on it."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from bobsled.contracts.attempts import Harvest, Site
from bobsled.contracts.environments import Environment
from bobsled.evals.trees import STAMP
from bobsled.git.command import paths_of, run_git, text_of


class ScratchRepository:
    def __init__(self, folder: Path, files: Mapping[str, str], data_home: Path, path: str) -> None:
        """`files` are at the repository's root."""
        self._folder = folder
        self._data_home = data_home
        self._path = path
        self._mirror = folder / "mirror.git"
        self._numbers = itertools.count()
        self._mirror.mkdir(parents=True)
        self._git("init", "--bare", "--template=")
        blobs = {name: self._git("hash-object", "-w", "--stdin", stdin=text) for name, text in files.items()}
        tree = self._git("mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for name, blob in blobs.items()))
        self.base = self._git("commit-tree", "-m", "Start", tree)

    def site(self, environment: Environment, commit: str | None = None) -> Site:
        return Site(
            directory=str(self._folder / f"run-{next(self._numbers)}"),
            data_home=str(self._data_home),
            mirror=str(self._mirror),
            commit=commit or self.base,
            base=self.base,
            environment=environment,
            path=self._path,
        )

    def commit(self, harvest: Harvest) -> str:
        return self._git("commit-tree", "-m", "The agent's work", "-p", self.base, harvest.tree)

    def changed(self, harvest: Harvest) -> dict[str, str]:
        """The new text of each file that differs. A deleted one has none."""
        paths = paths_of(run_git(self._mirror, "diff-tree", "-r", "-z", "--name-only", self.base, harvest.tree))
        blobs = {p: run_git(self._mirror, "cat-file", "blob", f"{harvest.tree}:{p}", allow=(0, 128)) for p in paths}
        return {path: blob.stdout.decode(errors="replace") for path, blob in blobs.items()}

    def _git(self, *args: str, stdin: str = "") -> str:
        return text_of(run_git(self._mirror, *args, stdin=stdin.encode(), env=STAMP))
