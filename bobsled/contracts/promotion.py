"""Why a route is what it is: the comparison that was made, committed beside the config."""

from pydantic import AwareDatetime

from bobsled.contracts.base import Record
from bobsled.contracts.names import AgentRole


class Comparison(Record):
    """The proposed route minus the present one, in the share of tasks resolved, with a 95% interval."""

    n: int
    diff: float
    ci_low: float
    ci_high: float


class Promotion(Record):
    format: int = 1
    role: AgentRole
    suite: str
    steps: tuple[str, ...]
    """The pair, and those that it escalates to."""
    replaces: tuple[str, ...]
    margin: float
    comparison: Comparison | None
    recall: Comparison | None
    """For a review role, on the planted bugs alone."""
    results: str
    """The digest of the ids of the results that were compared."""
    unconfirmed: int
    """How many of them do not say which model ran."""
    prompt_digest: str
    objection: str | None
    """Why the evidence falls short, if it does."""
    override: str | None = None
    """A person's reason for going ahead all the same."""
    at: AwareDatetime
