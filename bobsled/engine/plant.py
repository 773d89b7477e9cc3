"""What the whole control plane shares: its folders, its store, its mirrors and the means to run things."""

import secrets
import threading
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from bobsled.attempts.runtime import Context, Runtime
from bobsled.attempts.site import remove_in_background
from bobsled.contracts.attempts import Site
from bobsled.contracts.repository import Repository
from bobsled.engine.capacity import Capacity
from bobsled.engine.store import Store
from bobsled.environments.redaction import Redactor
from bobsled.git.mirror import Mirror
from bobsled.git.user_repository import UserRepository
from bobsled.project.policy import Policy
from bobsled.project.snapshot import Snapshot, snapshot_at, snapshot_of_working_copy

if TYPE_CHECKING:
    from bobsled.engine.github.link import Link


class Project:
    """One registered repository, with its mirror."""

    def __init__(self, repository: Repository, mirrors: Path) -> None:
        self.id = repository.id
        self.user = UserRepository(Path(repository.path))
        self.mirror = Mirror(mirrors / f"{repository.id}.git", self.user.path)
        self.landing = threading.Lock()
        self.link: Link | None = None
        """Its connection to GitHub, once `link_to` has made one."""
        self.sweeps = count(1)

    def snapshot(self, target_commit: str) -> Snapshot:
        """Policy comes from the target. Only while the target has none does the working copy's stand in."""
        committed = snapshot_at(self.mirror, self.mirror.fetch(target_commit))
        if committed.has_config:
            return committed
        uncommitted = snapshot_of_working_copy(self.user.path)
        return uncommitted if uncommitted.has_config else committed


class Plant:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.work, self.variables, self._mirrors = home / "work", home / "variables", home / "mirrors"
        self.trash = home / "trash"
        for folder in (self.work, self.trash, self.variables, self._mirrors, home / "files"):
            folder.mkdir(mode=0o700, exist_ok=True)
        self.store = Store(home)
        remove_in_background(self.trash.iterdir())
        self.capacity = Capacity()
        self.stopping = threading.Event()
        self._key = _redaction_key(home / "redaction.key")
        self._runtime = Runtime(self._key)
        self._projects: dict[str, Project] = {}

    def project(self, repository: Repository) -> Project:
        if repository.id not in self._projects:
            self._projects.setdefault(repository.id, Project(repository, self._mirrors))
        return self._projects[repository.id]

    def redactor(self, policy: Policy) -> Redactor:
        return Redactor(policy.secrets, self._key)

    def context(self, policy: Policy, cancel: threading.Event) -> Context:
        return Context(runtime=self._runtime, env=policy.config.env, secrets=policy.secrets, cancel=cancel)

    def site(
        self,
        name: str,
        project: Project,
        policy: Policy,
        commit: str,
        base: str,
        path: str,
        environment: str | None = None,
    ) -> Site:
        """A place to run on a commit's content."""
        commit, base = project.mirror.as_seen(commit, base)
        return Site.under(
            policy.config,
            environment,
            directory=str(self.work / name),
            data_home=str(self.home),
            mirror=str(project.mirror.path),
            commit=commit,
            base=base,
            path=path,
            source=str(project.user.path),
        )

    def close(self) -> None:
        self._runtime.close()
        self.store.save()
        self.store.ledger.close()


def _redaction_key(path: Path) -> bytes:
    if not path.exists() or not path.stat().st_size:
        path.touch(mode=0o600)
        path.write_bytes(secrets.token_bytes(32))
    return path.read_bytes()
