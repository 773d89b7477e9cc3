"""What follows a deploy: incidents, each one breach of a control band, and a change's maintenance record."""

from datetime import datetime
from typing import Literal

from bobsled.contracts.bands import Band, Rule, Tier
from bobsled.contracts.base import Record
from bobsled.contracts.identity import Attempt


class Response(Record):
    """What became of the one thing that a tier allows. Only what was `refused` is tried again: nothing ran."""

    state: Literal["running", "done", "failed", "uncertain", "refused"]
    note: str = ""


class Incident(Record):
    id: str
    repository_id: str
    band: str
    metric: str
    rule: Band
    """As it stood when the incident opened."""
    rule_commit: str
    tier: Tier
    """The highest that it has reached."""
    strength: float
    signals: int
    """As of the last time that the incident was written, like `last_signal_at` and `data`."""
    opened_at: datetime
    """Its first signal."""
    detected_at: datetime
    last_signal_at: datetime
    closed_at: datetime | None = None
    restored_at: datetime | None = None
    over_budget: bool = False
    """The day's incidents were used up, so it is only logged."""
    note: str = ""
    data: str
    """A retained CSV file: the points before and in the breach, with their limits."""
    release_change_id: str | None = None
    """The change whose deploy preceded the breach."""
    release_commit: str | None = None
    responses: dict[Tier, Response] = {}
    attempt: Attempt | None = None
    """The run of `diagnose_incident`."""
    diagnosis: str | None = None
    """A retained Markdown file."""
    proposal_change_id: str | None = None
    effect_id: str | None = None
    """The run of the band's runbook."""

    def responded(self, tier: Tier, state: str, note: str = "", **fields: object) -> "Incident":
        response = Response.model_validate({"state": state, "note": note})
        return self.but(responses=self.responses | {tier: response}, **fields)


WatchStatus = Literal["healthy", "breached", "recovering", "no_data", "learning", "gaps"]
"""`recovering` had no signal, and is not back from an earlier incident. The last three are missing data."""


class Watched(Record):
    """One band over one window."""

    band: str
    metric: str
    rule: Rule
    status: WatchStatus
    points: int
    signals: int
    longest_gap_seconds: float


class Maintenance(Record):
    """What was seen between a change's deploy and its completion. Only `healthy` is health."""

    outcome: Literal["healthy", "breached", "recovering", "rolled_back", "unknown"]
    summary: str
    commit: str
    target: str
    started_at: datetime
    ended_at: datetime
    bands: tuple[Watched, ...] = ()
    bands_commit: str | None = None
    incidents: tuple[str, ...] = ()
