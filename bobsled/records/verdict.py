"""What an audit makes of one change."""

from dataclasses import dataclass, field

from bobsled.contracts.views import Row
from bobsled.records.reading import Break


@dataclass
class Verdict:
    id: str
    commit: str
    base: str | None
    title: str | None = None
    risk: str | None = None
    simulated: bool = False
    verified: str | None = None
    """As `Landing.verified`. None before it lands, or if its records cannot tell."""
    merged_without_approval_by: str | None = None
    """The login of a sole maintainer."""
    breaks: list[Break] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked, or held only for a reason that a reader should know."""
    approvals: list[Row] = field(default_factory=list)
    waivers: list[Row] = field(default_factory=list)
