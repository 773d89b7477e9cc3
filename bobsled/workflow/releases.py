"""From a landed change to a deployed one."""

from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Feedback
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.incidents import Maintenance
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow import guards
from bobsled.workflow.decision import Decision

ALL_COMMITS = "commits"
_SHORTEST_PREFIX = 7


@dataclass(frozen=True)
class ReopenRelease:
    """The runbook, its arguments or the commits that would go out are no longer those that the gate showed."""

    def apply(self, d: Decision) -> None:
        d.move("release_changed")
        d.emit(ev.ApprovalsVoided(gates=("release",)))


@dataclass(frozen=True)
class Override:
    """The release manager lets commits go out that were rejected, or that Bobsled did not govern or verify."""

    what: str
    reason: str

    def apply(self, d: Decision) -> None:
        d.require(guards.by_person, guards.role_held)
        open_commits, prefix = guards.commits_to_override(d.change), self.what.lower().removeprefix("commit:")
        long_enough = len(prefix) >= _SHORTEST_PREFIX
        chosen = [
            commit for commit in open_commits if prefix == ALL_COMMITS or (long_enough and commit.startswith(prefix))
        ]
        if not chosen:
            choices = ", ".join(f"commit:{commit[:12]}" for commit in open_commits) or "nothing"
            raise InvalidInput(
                "invalid_input", f"{self.what} is no commit that needs an override. You can waive: {choices}."
            )
        for commit in chosen:
            d.add_waiver("commit", commit, self.reason)
        ReopenRelease().apply(d)


@dataclass(frozen=True)
class ReleasedWith:
    """A later commit is deployed, so deploying this one would be a step back."""

    deployed: str

    def apply(self, d: Decision) -> None:
        d.move("released_with_later")
        said = f"It is part of {self.deployed[:12]}, which is deployed. Going back to it takes `bobsled rollback`."
        d.emit(ev.FeedbackGiven(feedback=Feedback(stage=d.change.stage, kind="comment", text=said)))


@dataclass(frozen=True)
class MayDeploy:
    """Causes nothing. It refuses unless the approval is for exactly what is about to run."""

    def apply(self, d: Decision) -> None:
        if d.change.state != "deploying":
            raise d.wrong_state("deploy")
        d.require(guards.landed, guards.release_approved)
        if d.facts.release and not d.facts.release.commits:
            raise Refusal("wrong_state", "A later commit is deployed. Going back takes `bobsled rollback`.")


@dataclass(frozen=True)
class EndDeploy:
    receipt: Receipt

    def apply(self, d: Decision) -> None:
        d.add_receipt(self.receipt)
        d.move("deployed" if self.receipt.outcome == "passed" else "deploy_failed")


@dataclass(frozen=True)
class EndMonitoring:
    """Whatever was seen, the change completes: it is deployed, and what went wrong comes back as a new change."""

    maintenance: Maintenance

    def apply(self, d: Decision) -> None:
        d.emit(ev.MaintenanceRecorded(maintenance=self.maintenance))
        d.move("monitored")
