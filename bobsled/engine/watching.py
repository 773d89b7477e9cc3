"""What the monitor knows of a repository at one moment: its bands, and what it may do about a breach."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from bobsled.contracts.bands import Band
from bobsled.contracts.repository import Repository
from bobsled.engine import notices
from bobsled.engine.plant import Plant
from bobsled.engine.production.metric_book import MetricBook
from bobsled.engine.production.metric_plan import Target, target_now
from bobsled.errors import BobsledError, Refusal
from bobsled.project.bands import bands_of
from bobsled.project.config_file import UnsetVariable
from bobsled.project.policy import Policy, load_policy

if TYPE_CHECKING:
    from bobsled.analysis.bands.evaluation import Evaluation

HAND_OVER = "Then run `bobsled bands check`, which hands its variables to the control plane."
_YEAR = 366 * 24 * 3600


@dataclass(frozen=True)
class Watch:
    """Judging a metric needs only the bands, so a lost secret or an untrusted edit stops responses and no detection."""

    plant: Plant
    book: MetricBook
    target: Target
    bands: dict[str, Band]
    variables: dict[str, str]

    @property
    def repository(self) -> Repository:
        return self.target.repository

    @property
    def path(self) -> str:
        return self.variables.get("PATH", "")

    def evaluate(self, band: Band, now: datetime) -> "Evaluation":
        from bobsled.monitoring.breaches import evaluate_until  # numpy is slow to load, and most never need it.

        pace = self._paces.get(band.metric, timedelta.max)
        return evaluate_until(*self.book.series(self.repository.id, band.metric), band, now, pace)

    @cached_property
    def _paces(self) -> dict[str, timedelta]:
        """Judged by its own gaps alone, a source that mostly fails would pass for a slow one."""
        try:
            sources = self.target.config_file.load(self.variables).metrics
        except BobsledError:
            return {}
        return {
            name: timedelta(seconds=min(max(s.every_seconds, s.timeout_seconds), _YEAR)) for name, s in sources.items()
        }

    @cached_property
    def policy(self) -> Policy:
        """Raises unless it loads and is trusted."""
        try:
            policy = load_policy(self.target.snapshot, self.variables)
        except UnsetVariable as unset:
            raise Refusal("login", f"The control plane has no value for {unset.name}. Export it.") from None
        policy.require_trusted(self.repository)
        return policy

    def notify(self, event: str, message: str, **more: str | None) -> None:
        """It needs only its own key to load and be trusted."""
        snapshot, trust = self.target.snapshot, self.repository.trust
        try:
            own = Policy(snapshot, snapshot.config_file.only("notify").load(self.variables), {}, {})
        except BobsledError:
            return
        if own.config.notify and trust and own.privileged_digests["notify"] == trust.values.get("notify"):
            notice = {"event": event, "repository": self.repository.path, "message": message}
            notices.send(own.config.notify, notice | {k: v or "" for k, v in more.items()}, self.path or os.defpath)


def watch_of(plant: Plant, book: MetricBook, repository: Repository, variables: dict[str, str]) -> Watch:
    """Bands are read from the head of the target that the operator trusted, like all policy."""
    target, trust = target_now(plant, repository), repository.trust
    if trust is None or (target.snapshot.source == "working_copy" and trust.policy != target.snapshot.digest):
        raise Refusal(
            "untrusted", f"{repository.path} is not trusted, so no band is watched. Run `bobsled repo trust`."
        )
    return Watch(plant, book, target, bands_of(target.snapshot), variables)
