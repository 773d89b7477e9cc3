"""Landing, journalled on both sides."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Landing
from bobsled.workflow import table
from bobsled.workflow.decision import Decision


@dataclass(frozen=True)
class MoveBranch:
    head: str
    records: str | None = None

    def apply(self, d: Decision) -> None:
        d.emit(ev.BranchMoved(head=self.head, records=self.records))


@dataclass(frozen=True)
class StartLanding:
    landing: Landing

    def apply(self, d: Decision) -> None:
        if d.change.state != "awaiting_pr_approval" or d.change.landing:
            raise d.wrong_state("land")
        d.emit(ev.LandingStarted(landing=self.landing, guards=d.require(*table.LANDING)))


@dataclass(frozen=True)
class EndLanding:
    landed: bool

    def apply(self, d: Decision) -> None:
        was_cancelled_midway = d.change.ended and d.change.landing is not None
        d.emit(ev.LandingEnded(landed=self.landed))
        if self.landed and not was_cancelled_midway:
            d.move("landed")
