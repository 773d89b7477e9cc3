"""What must be true of a change that lands, judged by the world and not by what the workflow says is current.

It ignores every event that voids or carries over something: it works out for itself what still stands.
"""

from typing import NamedTuple

from bobsled.contracts import events as ev
from tests.model.world import CONFIG, FORBIDDEN, POLICY, PROTECTED, RETRIES, SENSITIVE, covers

_GATES = ("intent", "spec", "plan", "pr", "release")
_RISKS = ("low", "routine", "high")
_ROLES = {"intent": "product_owner", "spec": "product_owner", "pr": "code_owner", "release": "release_manager"}
_WAIVED_BY = {"check": "code_owner", "finding": "code_owner", "policy": "policy_owner", "commit": "release_manager"}


class Agent(NamedTuple):
    harness: str | None
    families: frozenset
    """None among them stands for an unknown one."""


class Seen(NamedTuple):
    """A review that reached a decision, by someone who was allowed to give it."""

    role: str
    patch: str
    binding: object
    artifacts: dict


class Proof:
    def __init__(self, world):
        self.world = world
        self.origin = self.risk = self.candidate = self.candidate_id = self.last_agent = None
        self.artifacts, self.uncommitted, self.approved = {}, set(), {}
        self.authors, self.declared = set(), False
        self.receipts, self.task_receipts, self.waivers, self.fixes = [], {}, [], set()
        self.reviews, self.findings, self.reviews_when_approved = [], [], 0

    def see(self, payload, person):
        kind = type(payload)
        if kind is ev.ChangeCreated:
            self.origin, self.risk = payload.birth.origin, payload.birth.declared_risk
        elif kind is ev.RiskRaised:
            assert _RISKS.index(payload.risk) >= _RISKS.index(self.risk), "risk fell"
            self.risk = payload.risk
            self.void("plan")
        elif kind is ev.ArtifactRecorded and not payload.artifact.stale:
            self.artifacts[payload.artifact.name] = payload.artifact
            self.uncommitted.add(payload.artifact.name)
            self.void(payload.artifact.name)
        elif kind is ev.BranchMoved and payload.records:
            self.uncommitted.clear()
        elif kind is ev.AuthorAdded:
            self.declared = True
            if (author := payload.author).kind != "person":
                self.authors.add(Agent(author.harness, frozenset(author.families or [None])))
        elif kind is ev.CandidatePrepared:
            self.candidate, self.candidate_id, self.receipts = payload.candidate, payload.candidate.id, []
            assert (self.candidate.binding, self.candidate.patch) == (self.world.binding, self.world.patch)
            self.settings = self.world.settings
        elif kind is ev.ReceiptRecorded and not (receipt := payload.receipt).stale:
            own = receipt.subject in ("task", "unfixed")
            (self.task_receipts.setdefault(receipt.task_id, []) if own else self.receipts).append(receipt)
        elif kind is ev.TaskMoved and payload.task.state == "built":
            self.task_receipts[payload.task.spec.id] = []
        elif kind is ev.FixClaimed:
            self.fixes.update(payload.checks)
        elif kind is ev.WaiverRecorded:
            assert self.world.settings.holds(person, _WAIVED_BY[payload.waiver.kind]), "a waiver by an outsider"
            self.waivers.append(payload.waiver)
        elif kind is ev.ReviewRecorded:
            self._reviewed(payload.review, payload.findings)

    def void(self, gate):
        for later in _GATES[_GATES.index(gate) :]:
            self.approved.pop(later, None)

    def approve(self, gates, approval):
        self.approved |= dict.fromkeys(gates, approval)
        self.reviews_when_approved = len(self.reviews)

    def holders(self, gate):
        role = _ROLES.get(gate) or ("technical_lead" if self.risk == "high" else "engineer")
        contested = gate in self.artifacts and any(concern.policy for concern in self.artifacts[gate].concerns)
        return (role, "policy_owner") if contested else (role,)

    def agent_finished(self, attempt, families):
        self.last_agent = Agent(attempt.harness, frozenset(families))
        if attempt.work:
            self.authors.add(self.last_agent)

    def task_done(self, task, tasks):
        edits, runs = self.world.works.get(task.work, {}), self.task_receipts[task.spec.id]
        locked = [path for t in tasks if t.spec.regression_test and t.state == "done" for path in t.spec.owned_paths]
        assert not any(covers(lock, path) for lock in locked for path in edits), "a locked regression test was edited"
        if task.spec.regression_test:
            failed = {run.name for run in runs if run.subject == "task" and run.outcome in ("failed", "timed_out")}
            unfixed = {r.name for r in runs if r.subject == "unfixed" and r.outcome in ("passed", "unavailable")}
            assert failed & (unfixed | self.fixes), "a regression test was accepted and never seen to fail"

    def _reviewed(self, review, findings):
        serious = [finding for finding in findings if finding.severity != "minor"]
        assert serious or review.verdict != "changes_requested", "a request for changes left nothing open"
        if person := review.reviewer.person:
            assert person.github or self.world.settings.holds(person, "code_owner"), "a review by an outsider"
            assert self.candidate.binding == self.world.binding, "a person reviewed a stale candidate"
        allowed = person or self._independent(review.role)
        if allowed and (serious or review.verdict != "blocked"):
            patch = self.candidate.patch
            self.reviews.append(Seen(review.role, patch, self.candidate.binding, self._digests()))
            self.findings = [(f, done or (f.role == review.role and f.patch != patch)) for f, done in self.findings]
        self.findings += [(finding, False) for finding in serious]

    def _independent(self, role):
        if role == "routine_review" and not self.settings.strict_routine:
            return True
        reviewer = self.last_agent
        return self.declared and all(
            author.harness != reviewer.harness
            and None not in author.families | reviewer.families
            and author.families.isdisjoint(reviewer.families)
            for author in self.authors
        )

    def _digests(self):
        return {name: artifact.digest for name, artifact in self.artifacts.items()}

    def _waived(self, kind, name, patch=None):
        return any((w.kind, w.name) == (kind, name) and patch in (None, w.patch) for w in self.waivers)

    def _open_findings(self):
        patch = self.candidate.patch
        standing = (finding for finding, resolved in self.findings if not resolved or finding.patch == patch)
        return [finding for finding in standing if not self._waived("finding", finding.id)]

    def found_on_this_patch(self, role):
        return any((f.role, f.patch) == (role, self.candidate.patch) for f in self._open_findings())

    def not_overridden(self, release):
        return [s for s in release.commits if s.standing == "ungoverned" and not self._waived("commit", s.commit)]

    def unverified(self, candidate):
        """What the receipts on this candidate leave unshown."""
        if candidate is None:
            return "no candidate"
        runs = [r for r in self.receipts if (r.candidate_id, r.binding) == (candidate.id, candidate.binding)]
        if self.origin == "config":
            return None if any((r.name, r.outcome) == ("load", "passed") for r in runs) else "a policy never loaded"
        if FORBIDDEN in candidate.paths and not self._waived("policy", POLICY, candidate.patch):
            return "a broken policy"
        if not (names := self.settings.checks_for(candidate.paths)):
            return "no check"
        for name in names:
            own = [run.outcome for run in runs if (run.name, run.subject) == (name, "candidate")]
            passes = own[-1:] == ["passed"] and len(own) - own.count("passed") <= RETRIES[name]
            on_target = [run.outcome for run in runs if (run.name, run.subject) == (name, "target")]
            broken_there = on_target and on_target[-1] not in ("passed", "unavailable")
            if not (passes or (own and self._waived("check", name, None if broken_there else candidate.patch))):
                return f"no passing receipt for {name}"
        return None

    def unproven(self):
        """What is lacking for the branch as it is now to go on the target as it is now."""
        world, paths = self.world, self.world.diff
        if self.candidate is None or self.candidate.binding != world.binding:
            return "evidence for another candidate"
        if lacks := self.unverified(self.candidate):
            return lacks
        if self.risk != "high" and paths.keys() & {CONFIG, PROTECTED, world.settings.auth_is_risky and SENSITIVE}:
            return "less risk than its diff implies"
        if self.origin == "config":
            return "code in a config change" if list(paths) != [CONFIG] else None
        if self.origin == "intent":
            if unapproved := [gate for gate in _GATES[:3] if gate not in self.approved]:
                return f"no current approval of its {unapproved[0]}"
            owned = [path for task in self.artifacts["plan"].tasks for path in task.owned_paths]
            if not all(any(covers(each, path) for each in owned) for path in paths):
                return "a file outside the approved plan"
        return "an open finding" if self._open_findings() else self._unreviewed(self.reviews)

    def _unreviewed(self, reviews):
        world, patch, artifacts = self.world, self.world.patch, self._digests()

        def stands(review):
            base = review.binding.base
            undisturbed = base == world.base or (
                self.risk != "high" and world.touched_since(base).isdisjoint(world.diff)
            )
            same = (review.patch, review.binding.policy, review.artifacts) == (patch, world.binding.policy, artifacts)
            return same and undisturbed

        needed = {"routine_review", "security_review"} if self.risk == "high" else {"routine_review"}
        missing = needed - {review.role for review in reviews if stands(review)}
        return f"no independent {min(missing)}" if missing else None

    def unapproved(self):
        if (approval := self.approved.get("pr")) is None:
            return "no approval of the pr"
        if approval.terms.binding == self.world.binding and not approval.queued:
            return None
        stands = approval.queued and self.risk != "high" and approval.terms.patch == self.world.patch
        if stands and not self._unreviewed(self.reviews[: self.reviews_when_approved]):
            return None
        return "an approval of another candidate"
