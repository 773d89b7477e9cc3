"""From a built branch to a verified candidate, and what follows from the evidence."""

from dataclasses import dataclass
from typing import Literal

from bobsled.contracts import events as ev
from bobsled.contracts.change import Feedback
from bobsled.contracts.config import Config
from bobsled.contracts.evidence import Candidate, Receipt, ReceiptOutcome, RequiredCheck
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR, Origin
from bobsled.contracts.paths import matches
from bobsled.workflow.building import conclude_building
from bobsled.workflow.decision import Decision
from bobsled.workflow.reviews import carry_reviews
from bobsled.workflow.rework import failure_feedback, go_back, raise_risk, refuse_scope, repair, void_approvals
from bobsled.workflow.scope import owned_paths, trespasses
from bobsled.workflow.standing import checks_with, missing_reviews, rules_with, runs_of


@dataclass(frozen=True)
class ReportConflict:
    paths: tuple[str, ...]

    def apply(self, d: Decision) -> None:
        change = d.change
        d.require_due("prepare", "prepare")
        text = f"{change.target} has moved, and conflicts with this change in: {', '.join(self.paths)}."
        if change.origin == "config":
            d.block(
                "conflict", f"{text} Merge {change.target} into {change.branch}; then `bobsled resume {change.id}`."
            )
        else:
            go_back(d, "conflict", "building", Feedback(stage="building", kind="conflict", text=text))


@dataclass(frozen=True)
class Ruling:
    """What one policy's rule made of the diff."""

    policy: str
    outcome: ReceiptOutcome
    log: str


def required_checks(config: Config, origin: Origin, paths: tuple[str, ...]) -> tuple[RequiredCheck, ...]:
    return tuple(
        RequiredCheck(name=name, argv=check.run, retries=check.retries, applies=check.applies_to(paths))
        for name, check in config.checks.items()
        if origin != "config"
    )


@dataclass(frozen=True)
class ProposeCandidate:
    commit: str
    patch: str
    paths: tuple[str, ...]
    touched: frozenset[str]
    """What the target's commits since the previous candidate touched."""
    rulings: tuple[Ruling, ...] = ()
    dependencies: tuple[str, ...] = ()
    binary_paths: tuple[str, ...] = ()

    def apply(self, d: Decision) -> None:
        change, config = d.change, d.facts.config
        d.require_due("prepare", "prepare")
        if d.facts.binding is None:
            raise d.wrong_state("prepare")
        if not self._acceptable(d):
            return
        checks = required_checks(config, change.origin, self.paths)
        if change.origin != "config" and not any(check.applies for check in checks):
            lack = "No check's `paths` match this diff" if checks else "No checks are configured"
            remedy = f"Add one under `checks` in {CONFIG_PATH} on {change.target}; then `bobsled resume {change.id}`."
            d.block("no_checks", f"{lack}, so nothing can verify it. {remedy}")
            return
        candidate = Candidate(
            id=d.next_event_id,
            commit=self.commit,
            head=change.head if self.commit != change.head else None,
            binding=d.facts.binding,
            patch=self.patch,
            paths=self.paths,
            checks=checks,
            rules=tuple(ruling.policy for ruling in self.rulings),
            wants_assessment="verify" in config.routes and change.origin == "intent",
            dependencies=self.dependencies,
            binary_paths=self.binary_paths,
            execution=config.environment().execution,
            labels=config.environment().labels,
        )
        d.emit(ev.CandidatePrepared(candidate=candidate))
        for ruling in self.rulings:
            code = int(ruling.outcome == "failed")
            _record_at_once(d, "policy", ruling.policy, ruling.outcome, exit_code=code, output_digest=ruling.log)
        for check in checks:
            if not check.applies:
                _record_at_once(d, "check", check.name, "skipped", argv=check.argv)
        if change.candidate:
            carry_reviews(d, change.candidate, self.touched)
        if missing_reviews(d.change):
            void_approvals(d, "pr")

    def _acceptable(self, d: Decision) -> bool:
        change = d.change
        if not self.paths:
            d.block(
                "empty_diff",
                f"The change makes no difference to {change.target}. Say what is missing with "
                f"`bobsled rework {change.id} --comment TEXT`, or end it with `bobsled cancel {change.id}`.",
            )
        elif change.origin == "config" and (code := [p for p in self.paths if not matches(p, [POLICY_DIR])]):
            remedy = f"Take it off {change.branch} and make it a change of its own."
            d.block("config", f"A config change may touch only {POLICY_DIR}/, and this one has {code[0]}. {remedy}")
        elif change.origin == "intent" and (outside := trespasses(self.paths, owned_paths(change), d.facts.config)):
            refuse_scope(d, tuple(outside.values()))
        elif raise_risk(d, self.paths) and change.origin == "intent":
            go_back(d, "risk_rose", "planning")
        else:
            return True
        return False


def _record_at_once(
    d: Decision, kind: Literal["check", "policy"], name: str, outcome: ReceiptOutcome, **more: object
) -> None:
    """A receipt for what is known without running anything."""
    candidate = d.change.current_candidate
    assert candidate
    receipt = Receipt(
        id="",
        kind=kind,
        name=name,
        subject="candidate",
        outcome=outcome,
        commit=candidate.commit,
        binding=candidate.binding,
        candidate_id=candidate.id,
        started_at=d.facts.at,
        ended_at=d.facts.at,
        ledger=d.facts.ledger,
    )
    RecordReceipt(receipt.but(**more)).apply(d)


@dataclass(frozen=True)
class RecordReceipt:
    receipt: Receipt

    def apply(self, d: Decision) -> None:
        change, receipt, candidate = d.change, self.receipt, d.change.current_candidate
        late = change.ended or change.stage != "verifying"
        stale = late or candidate is None or candidate.id != receipt.candidate_id
        # Stale runs count too: asking for the checks again must not wash a failure away.
        alike = (r for r in change.receipts if (r.kind, r.name, r.binding) == ("check", receipt.name, receipt.binding))
        failed_before = any(run.outcome in ("failed", "timed_out", "setup_failed") for run in alike)
        build = next((attempt for attempt in reversed(change.attempts) if attempt.role == "build"), None)
        receipt = receipt.but(
            stale=stale,
            flaky=not stale and receipt.outcome == "passed" and failed_before,
            task_id=build.task_id if build else None,
            attempt_id=build.id if build else None,
        )
        d.add_receipt(receipt)


@dataclass(frozen=True)
class Conclude:
    """A stage has all its results: go on, go back or block."""

    def apply(self, d: Decision) -> None:
        change = d.change
        if change.state == "verifying":
            _conclude_checks(d)
        elif change.state == "reviewing" and change.open_findings:
            ids = ", ".join(finding.id for finding in change.open_findings)
            summary = f"Review findings are open ({ids}); `bobsled waive {change.id} ID --reason TEXT` sets one aside."
            text = "\n".join(map(str, change.open_findings))
            repair(d, "findings", summary, Feedback(stage="building", kind="findings", text=text))
        else:
            conclude_building(d)


def _conclude_checks(d: Decision) -> None:
    change, name = d.change, d.change.id
    logs = f"See `bobsled evidence {name}`."
    if names := rules_with(change, "failed"):
        broken = (r for r in change.receipts if r.kind == "policy" and r.name in names and not r.stale)
        feedback = (
            Feedback(stage="building", kind="policy", text=f"The diff breaks the policy {r.name}.", log=r.output_digest)
            for r in broken
        )
        summary = (
            f"The diff breaks {', '.join(names)}; its owner may `bobsled waive {name} policy:{names[0]} --reason TEXT`."
        )
        repair(d, "policy_failed", summary, *feedback)
    elif names := checks_with(change, "unavailable"):
        argv = " ".join(runs_of(change, names[0])[-1].argv)
        remedy = f"Install the program or correct checks.{names[0]} in {CONFIG_PATH}; then `bobsled resume {name}`."
        d.block("check_unavailable", f"The check {names[0]} (`{argv}`) could not start. {logs} {remedy}")
    elif names := checks_with(change, "target_broken"):
        if runs_of(change, names[0], "target")[-1].outcome == "setup_failed":
            remedy = f"Mend `setup` or what it needs; then `bobsled resume {name}`."
            d.block("environment", f"Set-up fails, on {change.target} too. {logs} {remedy}")
            return
        d.block(
            "target_broken",
            f"The check {names[0]} fails on {change.target} without this change. {logs} Mend {change.target} and run "
            f"`bobsled resume {name}`; or, if this change should mend it, `bobsled resume {name} --fixes {names[0]}`; "
            f"or `bobsled waive {name} {names[0]} --reason TEXT`.",
        )
    elif names := checks_with(change, "failed"):
        failures = ([r for r in runs_of(change, check) if r.outcome != "passed"][-1] for check in names)
        repair(d, "checks_failed", f"Checks fail: {', '.join(names)}.", *map(failure_feedback, failures))
    else:
        d.move("verified")
