"""An incident: one breach of a control band, from its opening until the metric is restored."""

from datetime import datetime

from bobsled.contracts.base import Record


class Incident(Record):
    id: str
    repository_id: str
    band: str
    metric: str
    tier: str
    opened_at: datetime
    restored_at: datetime | None = None
    release_change_id: str | None = None
    """The change whose deploy preceded the breach."""
    proposal_change_id: str | None = None
