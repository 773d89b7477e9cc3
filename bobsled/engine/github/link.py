"""One repository's connection to GitHub: its target branch, and journalled mutations."""

import os
import shutil
import threading
import time
from collections.abc import Mapping
from functools import cached_property

from bobsled.broker.github import mutations
from bobsled.broker.github.client import connect
from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.location import locate
from bobsled.broker.github.protection import protection
from bobsled.broker.github.remote import FETCH, Remote
from bobsled.contracts.effects import Effect
from bobsled.contracts.github import GitHubSettings
from bobsled.contracts.github_mutations import Done, Mutation, Refused
from bobsled.contracts.github_protection import Protection
from bobsled.contracts.releases import RunbookCall
from bobsled.engine import effects
from bobsled.engine.plant import Project
from bobsled.engine.store import Store, now
from bobsled.errors import BobsledError, InvalidInput
from bobsled.git.command import configured, run_git
from bobsled.git.user_repository import Branch

_FRESH_SECONDS = 10
_RULES_LAST_POLLS = 20


def is_passing(error: BobsledError) -> bool:
    """Whether asking again later may be all that it takes."""
    return error.code in ("unreachable", "rate_limited")


def names_needed(settings: GitHubSettings) -> set[str]:
    return {"PATH", *filter(None, [settings.credential_env])}


def link_to(project: Project, settings: GitHubSettings, variables: Mapping[str, str]) -> "Link":
    """Kept for as long as nothing about it changes: it holds the token, the ETags and any rate limit."""
    known = project.link if project.link and project.link.settings == settings else None
    given = (known.variables if known else {}) | {n: variables[n] for n in names_needed(settings) if n in variables}
    if known is None or (known.variables != given and _essence(known.variables) != _essence(given)):
        known = project.link = Link(project, settings, given)
    return known


def _essence(variables: Mapping[str, str]) -> dict[str, str | None]:
    """Changes made from different shells differ in PATH, and mostly find the same gh there."""
    return {**variables, "PATH": shutil.which("gh", path=variables.get("PATH", ""))}


def fetch_anew(project: Project) -> None:
    """For a person's command, which may come right after their push: the next look at the target asks GitHub."""
    if link := project.link:
        link.fresh_after = time.monotonic()
        if link.is_misdirected():
            project.link = Link(project, link.settings, link.variables)


def last_fetched(project: Project, name: str) -> str | None:
    return project.user.resolve(_own_ref(name))


def _own_ref(name: str) -> str:
    return f"refs/bobsled/github/{name}"


class Link:
    def __init__(self, project: Project, settings: GitHubSettings, variables: dict[str, str]) -> None:
        self.project, self.settings, self.variables = project, settings, variables
        self.fresh_after = 0.0
        self._fetching = threading.Lock()
        self._targets: dict[str, tuple[float, str]] = {}
        self._rules: dict[str, tuple[float, Protection]] = {}

    @cached_property
    def remote(self) -> Remote:
        environment, path = {**os.environ, **self.variables}, self.project.user.path
        return Remote(connect(self.settings, path, environment), self.project.mirror, path, environment)

    @cached_property
    def simulated(self) -> bool:
        return self.remote.github.simulation() is not None

    def is_misdirected(self) -> bool:
        """Whether the remote's URL has been changed since it was read."""
        if "remote" not in vars(self):
            return False
        try:
            return locate(self.settings, self.project.user.path) != self.remote.github.location
        except InvalidInput:
            return True

    def target(self, name: str, *, exact: bool = False) -> Branch:
        """Unless it must be `exact`, one fetched a moment ago will do, and so will the last one when offline."""
        with self._fetching:
            fetched_at, commit = self._targets.get(name, (0, ""))
            oldest = max(self.fresh_after, time.monotonic() - min(self.settings.poll_seconds, _FRESH_SECONDS))
            if exact or not commit or fetched_at < oldest:
                try:
                    commit = self._fetch(name, commit)
                except GitHubError as error:
                    if exact or not is_passing(error) or not (commit := last_fetched(self.project, name) or ""):
                        raise
                self._targets[name] = time.monotonic(), commit
        return Branch(name, commit, None)

    def rules(self, name: str, *, exact: bool = False) -> Protection:
        """They take six requests and seldom change, so they are read anew only when `exact`, and now and then."""
        known = self._rules.get(name)
        if exact or known is None or time.monotonic() - known[0] > self.settings.poll_seconds * _RULES_LAST_POLLS:
            known = self._rules[name] = time.monotonic(), protection(self.remote.github, name)
        return known[1]

    def _fetch(self, name: str, known: str) -> str:
        if (commit := self.remote.fetch_branch(name)) is None:
            repository = self.remote.github.repository
            raise GitHubError(f"{repository} has no branch {name}. Push it, or correct target_branch.", "repository")
        if commit != known:
            # Changes' branches build on it, so the user's repository needs it too, under a ref that is not theirs.
            refs = f"+refs/github/heads/{name}:{_own_ref(name)}"
            fetch = (*configured("protocol.file.allow=always", "fetch.fsckObjects=false"), *FETCH, "--no-auto-gc")
            run_git(self.project.user.path, *fetch, str(self.project.mirror.path), refs, user_config=True)
        return commit

    def perform(self, store: Store, change_id: str | None, mutation: Mutation, *, restore: bool = False) -> Done:
        """Do it once, however often it is asked for. Raises if it was refused, or if nobody can tell.

        With `restore`, what was done and has since been removed on GitHub is done again.
        """
        known = effects.effect_named(store, mutation.id)
        if restore and known and known.state == "completed":
            if found := mutations.find(self.remote, mutation):
                return found
            known = None
        if known is None or known.state in ("absent", "failed"):
            known = self._send(store, change_id, mutation)
        known = self.reconcile(store, known)
        if known.is_open:
            raise effects.uncertainty(known)
        if found := known.done or mutations.find(self.remote, mutation):
            return found
        effects.record(store, known.but(state="absent", note="It was resolved as completed, and GitHub lacks it."))
        raise GitHubError(f"Effect {known.id[:12]} was resolved as completed, but GitHub does not have it.")

    def _send(self, store: Store, change_id: str | None, mutation: Mutation) -> Effect:
        # Looked for before it is journalled, so that an outage, or a crash now, leaves nothing in doubt.
        found = mutations.find(self.remote, mutation)
        effect = Effect(
            repository_id=self.project.id,
            change_id=change_id,
            action=mutation,
            started_at=now(),
            simulated=self.simulated,
        )
        refusals: list[Refused] = []

        def do() -> Effect:
            outcome = found or mutations.perform(self.remote, mutation, looked=True)
            if isinstance(outcome, Done):
                return effect.but(state="completed", done=outcome)
            refusals.extend([outcome] if isinstance(outcome, Refused) else [])
            return effect.but(state="absent" if refusals else "uncertain", note=outcome.reason)

        effects.begin(store, effect)
        ended = effects.carry_out(store, effect, do)
        if refusals:
            raise GitHubError(refusals[0].reason, refusals[0].code)
        return ended

    def reconcile(self, store: Store, effect: Effect) -> Effect:
        """Not finding it settles nothing: a request that went unanswered may still be on its way."""
        if effect.state != "uncertain" or isinstance(effect.action, RunbookCall):
            return effect
        if (found := mutations.find(self.remote, effect.action)) is None:
            return effect
        return effects.record(store, effect.but(state="completed", done=found, note="Found on GitHub."))
