"""The policy that governed at a commit, as far as the repository alone can tell."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Binding, LedgerHead
from bobsled.contracts.identity import Person
from bobsled.contracts.policies import PolicyFile
from bobsled.errors import InvalidInput
from bobsled.git.history import History
from bobsled.git.mirror import Entry
from bobsled.project.signers import SIGNERS_PATH, Signers, signers_in
from bobsled.project.snapshot import POLICY_PATHS, Snapshot
from bobsled.project.yaml_text import texts
from bobsled.workflow.guards import Facts

_JUDGED = ("checks", "independence", "roles", "risk", "landing")
_NO_LEDGER, _NO_TIME = LedgerHead(id="", seq=0, digest=""), datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Governing:
    digest: str | None = None
    """None when the commit has no config."""
    config: Config = field(default_factory=Config)
    policies: Mapping[str, PolicyFile] = field(default_factory=dict)
    signers: Signers = field(default_factory=Signers)
    unknown: tuple[str, ...] = ()
    """The settings that matter to an audit, and whose values came from variables or cannot be read."""
    problem: str | None = None
    """Why it does not load, whatever the variables. Only its own repair can land on such a commit."""

    def facts(self, person: Person | None = None, binding: Binding | None = None) -> Facts:
        return Facts("", _NO_TIME, _NO_LEDGER, self.config, person=person, policies=self.policies, binding=binding)


class Policies:
    """Each distinct policy is parsed once, however many commits have it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._known: dict[tuple[tuple[str, Entry], ...], Governing] = {}

    def at(self, commit: str | None) -> Governing:
        entries = self._history.entries(commit, *POLICY_PATHS) if commit else {}
        if (key := tuple(entries.items())) not in self._known:
            self._known[key] = _governing(Snapshot(self._history.read(entries), "target"))
        return self._known[key]

    def along(self, commits: Iterable[str]) -> Iterator[Governing]:
        seen: set[int] = set()
        for policy in map(self.at, commits):
            if id(policy) not in seen:
                seen.add(id(policy))
                yield policy


def _governing(snapshot: Snapshot) -> Governing:
    signers = signers_in(snapshot.files.get(SIGNERS_PATH, b""))
    if not snapshot.has_config:
        return Governing(signers=signers)
    try:
        file, policies = snapshot.config_file, snapshot.policies
        written = {key: value for key in Config.model_fields if (value := file.as_written(key)) != {}}
    except InvalidInput as error:
        return Governing(snapshot.digest, signers=signers, unknown=_JUDGED, problem=error.message)
    except AttributeError:
        return Governing(
            snapshot.digest, signers=signers, unknown=_JUDGED, problem="The config is not `key: value` pairs."
        )
    settings, unknown = {}, []
    for key, value in written.items():
        known, varying = _without_variables(key, value)
        try:
            settings[key] = getattr(Config.model_validate({key: known}), key)
        except ValidationError:
            varying = [key]
        unknown += varying if key in _JUDGED else []
    return Governing(snapshot.digest, Config().but(**settings), policies, signers, tuple(unknown), signers.problem)


def _varies(value: Any) -> bool:
    return any("${" in text for _, text in texts(value))


def _without_variables(key: str, value: Any) -> tuple[Any, list[str]]:
    """The operator's variables are not in the repository. A check's command is recorded as written, so it stays."""
    if key == "roles" and isinstance(value, dict):
        known = {role: people for role, people in value.items() if not _varies(people)}
        return known, [f"roles.{role}" for role in value if role not in known]
    if key == "checks" and isinstance(value, dict):
        full = {name: check if isinstance(check, dict) else {"run": check} for name, check in value.items()}
        known = {name: {k: v for k, v in c.items() if k == "run" or not _varies(v)} for name, c in full.items()}
        return known, [
            f"checks.{n}" for n, check in full.items() if _varies([check.get("paths"), check.get("retries")])
        ]
    return value, [key] * _varies(value)
