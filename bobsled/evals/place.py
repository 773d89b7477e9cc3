"""The machine that an eval's agents and checks run on: the control plane's, or a cluster's worker."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bobsled.attempts.checks import run_checks
from bobsled.attempts.runtime import Context
from bobsled.attempts.site import remove_site
from bobsled.contracts.attempts import CheckRequest, CheckResult, Site
from bobsled.errors import Refusal
from bobsled.git.mirror import Mirror
from bobsled.project.policy import Policy


@dataclass(frozen=True)
class Checked:
    """All that a receipt needs, with nothing left on the machine that ran the check."""

    result: CheckResult
    log: bytes
    purpose: str
    commit: str
    tree: str
    base: str

    @property
    def passed(self) -> bool:
        return self.result.outcome == "passed"

    @property
    def ran(self) -> bool:
        return self.result.outcome not in ("setup_failed", "unavailable")

    @property
    def last_words(self) -> str:
        return "".join(filter(str.isprintable, " ".join(self.log[-200:].decode(errors="replace").split())))


@dataclass(frozen=True)
class Place:
    policy: Policy
    context: Context
    home: Path
    path: str
    sound_at: dict[str, float] = field(default_factory=dict)
    """When each task's real commit last passed here, by the monotonic clock."""
    source: Path | None = None
    """The user's working copy, if it is on this machine."""

    def site(self, folder: Path, mirror: Mirror, commit: str, base: str) -> Site:
        return Site.under(
            self.policy.config,
            directory=str(folder),
            data_home=str(self.home),
            mirror=str(mirror.path),
            commit=commit,
            base=base,
            path=self.path,
            source=str(self.source) if self.source else None,
        )

    def check(self, mirror: Mirror, commit: str, base: str, names: Iterable[str], purpose: str) -> list[Checked]:
        """Each check once, on a clean checkout. Raises Refusal if they were cut short."""
        folder = self.home / "work" / f"check-{uuid.uuid4().hex[:12]}"
        checks = {name: self.policy.config.checks[name] for name in names}
        request = CheckRequest(site=self.site(folder, mirror, commit, base), checks=checks)
        tree = mirror.git("rev-parse", f"{commit}^{{tree}}").decode().strip()
        try:
            results = run_checks(request, self.context)
            found = [Checked(result, Path(result.log).read_bytes(), purpose, commit, tree, base) for result in results]
        finally:
            remove_site(folder)
        if len(found) < len(checks):
            raise Refusal("interrupted", "The checks were stopped before they ended.")
        return found
