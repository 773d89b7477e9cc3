"""What follows from things that happen on GitHub."""

from collections.abc import Iterable
from dataclasses import dataclass

from bobsled.contracts import events as ev
from bobsled.contracts.change import Change, Feedback, Landing
from bobsled.contracts.effects import Outer
from bobsled.contracts.identity import Person
from bobsled.workflow import guards, table
from bobsled.workflow.decision import Decision
from bobsled.workflow.gates import Submit, pass_gate, record_approval
from bobsled.workflow.rework import Refresh, go_back, repair, void_approvals


def on_github(login: str) -> Person:
    return Person(name=login, email="", github=login)


def outer_of(change: Change) -> Outer:
    assert change.outer, "only a change that has to do with GitHub is followed there"
    return change.outer


class Note:
    """Bookkeeping: what Bobsled has done or seen there."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields

    def apply(self, d: Decision) -> None:
        if (outer := outer_of(d.change).but(**self._fields)) != d.change.outer:
            d.emit(ev.OuterMoved(outer=outer))


@dataclass(frozen=True)
class ApprovedOnGitHub:
    """These people, who between them own all that it changes, have approved this very head."""

    head: str
    logins: tuple[str, ...]

    def apply(self, d: Decision) -> None:
        gate = d.change.gate
        if (
            gate is None
            or not self.logins
            or (gate.name, gate.terms.commit, d.change.head) != ("pr", self.head, self.head)
        ):
            raise d.wrong_state("approve")
        d.require(guards.evidence_current)
        for login in self.logins:
            record_approval(d, gate, gate.seats[0], on_github(login), f"Approved on GitHub: {outer_of(d.change).url}")
        pass_gate(d, gate, on_github(self.logins[0]), "")


@dataclass(frozen=True)
class Reopen:
    """A block closed the gate here, and people on GitHub went on without knowing. Their approval needs it open."""

    def apply(self, d: Decision) -> None:
        if d.change.blocked:
            d.move("resume", "reviewing")
        Submit().apply(d)


@dataclass(frozen=True)
class ApprovalWithdrawn:
    def apply(self, d: Decision) -> None:
        d.move("approval_withdrawn")
        void_approvals(d, "pr")


@dataclass(frozen=True)
class UpdateRequired:
    """The one reason, other than a change of code, to move a head that people are looking at."""

    cause: str

    def apply(self, d: Decision) -> None:
        Refresh(self.cause).apply(d)
        Note(waiting="").apply(d)
        d.emit(ev.HeadReleased())


@dataclass(frozen=True)
class ChangesRequested:
    feedback: tuple[Feedback, ...]
    heard: tuple[str, ...]

    def apply(self, d: Decision) -> None:
        Note(heard=(*outer_of(d.change).heard, *self.heard), waiting="").apply(d)
        if d.change.origin == "config":
            _block_config_change(d, "A reviewer has commented on GitHub.")
        else:
            go_back(d, "rework", "building", *self.feedback)


@dataclass(frozen=True)
class ChecksFailed:
    names: tuple[str, ...]
    feedback: tuple[Feedback, ...]

    def apply(self, d: Decision) -> None:
        summary = f"Checks fail on GitHub: {', '.join(self.names)}."
        Note(waiting="").apply(d)
        if d.change.origin == "config":
            _block_config_change(d, summary)
        else:
            repair(d, "checks_failed", summary, *self.feedback)


def _block_config_change(d: Decision, cause: str) -> None:
    remedy = f"Commit any edit to {d.change.branch}; then `bobsled resume {d.change.id}`."
    d.block("github", f"{cause} No agent works on a config change. See {outer_of(d.change).url}.\n{remedy}")


def _objections(d: Decision, required: Iterable[guards.Guard]) -> tuple[str, ...]:
    # What a person could have typed is no longer of use.
    return tuple(dict.fromkeys(said.partition(" Run `")[0] for guard in required if (said := guard(d.change, d.facts))))


@dataclass(frozen=True)
class Merged:
    """GitHub has merged it, whoever asked. The facts' binding is that of what landed."""

    landing: Landing

    def apply(self, d: Decision) -> None:
        unproven = _objections(d, table.EVIDENCE)
        unmet = (*unproven, *_objections(d, [guards.pr_approved]), *self.landing.unmet)
        landing = self.landing.but(unmet=unmet, verified="no" if unproven else self.landing.verified)
        d.emit(ev.LandingStarted(landing=landing, guards=()))
        d.emit(ev.LandingEnded(landed=True))
        Note(open=False, waiting="").apply(d)
        if d.change.ended:
            return
        d.move("merged")
        if unproven:
            commit, name = landing.commit[:12], d.change.id
            was = d.change.candidate.binding.base if d.change.candidate else landing.base
            moved = f" {d.change.target} had moved from {was[:12]} to {landing.base[:12]}." * (was != landing.base)
            d.block(
                "landed_unverified",
                f"GitHub merged it as {commit}, and that is not what was verified.{moved} {' '.join(unproven)}\n"
                f"Test it with `bobsled check {commit}`, and revert it if need be. To go on, with this on record, "
                f"run `bobsled resume {name}`.",
            )


@dataclass(frozen=True)
class Closed:
    def apply(self, d: Decision) -> None:
        Note(open=False, waiting="").apply(d)
        if d.change.landing:
            d.emit(ev.LandingEnded(landed=False))
        if not d.change.ended:
            said = " ".join(("The pull request was closed on GitHub.", *_objections(d, [guards.pr_approved])))
            d.move("closed")
            d.emit(ev.FeedbackGiven(feedback=Feedback(stage=d.change.stage, kind="comment", text=said)))
