"""What an agent is told: the approved artifacts before its stage, and whatever it must address."""

import shlex
from collections.abc import Iterator
from itertools import takewhile

from bobsled.contracts.change import ARTIFACTS, Change, Feedback
from bobsled.contracts.names import ArtifactName
from bobsled.contracts.outputs import OutputKind
from bobsled.contracts.paths import may_overlap
from bobsled.engine.drafts import text_of
from bobsled.engine.handle import Handle
from bobsled.engine.store import Store
from bobsled.errors import Refusal
from bobsled.git import diffs
from bobsled.limits import LARGEST_REVIEWED_DIFF
from bobsled.project.prompts import Section, bundle
from bobsled.project.snapshot import instructions_at
from bobsled.workflow.due import DRAFTER, RunAgent
from bobsled.workflow.routing import pairs_for_tasks, review_role
from bobsled.workflow.scope import owned_paths, paths_of_task
from bobsled.workflow.standing import check_statuses
from bobsled.workflow.table import DRAFTS
from bobsled.workflow.tasks import locked_paths, task_named

_OUTPUTS: dict[str, OutputKind] = {"build": "build", "verify": "criteria"}
_LOG_HEAD, _LOG_TAIL = 4_000, 16_000
_REGRESSION_TEST = (
    "Write only a test that shows the bug. A check must fail because of it, for the reason that the spec gives. "
    "Do not fix the bug: another task will, and it cannot change your test."
)
_UNFINISHED = (
    "An earlier attempt at this task was stopped, and its edits are in the workspace. They may be incomplete. "
    "Read them first (`git diff base`), then finish or correct them."
)


def output_kind(work: RunAgent) -> OutputKind:
    if work.role == "implementation_plan":
        return "quick_plan" if work.quick else "plan"
    return "disposition" if review_role(work.role) else _OUTPUTS.get(work.role, "document")


def prompt_for(handle: Handle, work: RunAgent, conflicts: tuple[str, ...]) -> str:
    change, store = handle.change, handle.plant.store
    notes = instructions_at(handle.mirror, handle.target.commit)
    sections = [
        *((f"Policy: {name}", handle.policy.files[name].wording()) for name in policies_for(handle, work)),
        *((f"The repository's notes for agents: {path}", text) for path, text in notes.items()),
        ("The change", f"Title: {change.title}\nRisk: {change.risk}\nLands on: {change.target}"),
        *_artifacts(change, work, store),
        *(_review(handle, work) if change.stage == "reviewing" else _work(handle, work, conflicts)),
        *_feedback(change, work, store),
    ]
    return bundle("quick" if work.quick else work.role, output_kind(work), handle.policy.snapshot, sections)


def policies_for(handle: Handle, work: RunAgent) -> Iterator[str]:
    """Those for this role and these paths. Before there is a plan, any path may be touched."""
    change = handle.change
    candidate, drafting = change.current_candidate, change.stage in DRAFTS
    paths = (".",) if drafting else candidate.paths if candidate else owned_paths(change)
    roles = {work.role, *(DRAFTER.values() if work.quick else ())}
    for name, file in handle.policy.files.items():
        on_paths = not file.paths or may_overlap(paths, file.paths)
        if on_paths and roles.intersection(file.roles or roles):
            yield name


def _artifacts(change: Change, work: RunAgent, store: Store) -> Iterator[Section]:
    drafting: tuple[ArtifactName | None, ...] = ARTIFACTS if work.quick else (DRAFTS.get(change.stage),)
    for name in ARTIFACTS:
        if current := change.artifact(name):
            yield f"The {'approved ' * (name in change.passed)}{name}", text_of(store, current.digest)
        elif name in drafting and (previous := change.latest(name)):
            yield f"The previous version of the {name}, to revise", text_of(store, previous.digest)


def _work(handle: Handle, work: RunAgent, conflicts: tuple[str, ...]) -> Iterator[Section]:
    change, config = handle.change, handle.policy.public_config
    checks = (f"{name}: {shlex.join(check.run)} (in {check.cwd})" for name, check in config.checks.items())
    yield "The checks that must pass", "\n".join(checks)
    if work.role == "implementation_plan":
        yield "Paths that make a change high risk", "\n".join(config.risk.high_paths)
        usable = (str(pair) for pair, breach in pairs_for_tasks(change, config).items() if not breach)
        yield "The pairs that a task's `runner` may name", "\n".join(usable)
        yield "The names that a task's `environment` may have", "\n".join(config.environments)
    if task := task_named(change.tasks, work.task_id):
        spec = task.spec
        acceptance = "".join(f"\n- {item}" for item in spec.acceptance)
        yield "Your task", f"{spec.id}: {spec.title}\n{spec.description}\nAcceptance:{acceptance}"
        yield "The owned paths", "\n".join(paths_of_task(change, task))
        yield "Locked regression tests, which must pass unchanged", "\n".join(locked_paths(change.tasks))
        yield "This task is a regression test", _REGRESSION_TEST * spec.regression_test
        earlier = (f"{a.task_id}: {a.summary}" for a in change.attempts if a.role == "build" and a.summary)
        yield "What builders reported earlier", "\n\n".join(earlier)
        if task.work and _was_cut_short(change, spec.id):
            yield "Unfinished work", _UNFINISHED
        yield "Files that conflict with the target, to resolve first", "\n".join(conflicts)


def _was_cut_short(change: Change, task_id: str) -> bool:
    latest_first = (attempt for attempt in reversed(change.attempts) if attempt.task_id == task_id)
    return any(attempt.work for attempt in takewhile(lambda a: a.outcome in ("failed", "interrupted"), latest_first))


def _review(handle: Handle, work: RunAgent) -> Iterator[Section]:
    change, candidate = handle.change, handle.change.current_candidate
    assert candidate
    diff = diffs.patch(handle.mirror, candidate.binding.base, candidate.commit)
    if len(diff) > LARGEST_REVIEWED_DIFF:
        raise Refusal(
            "review",
            f"The diff is {len(diff):,} bytes, and an agent reads at most {LARGEST_REVIEWED_DIFF:,}; it is never cut. "
            f"Review it yourself with `bobsled review {change.id}`, or split the change.",
        )
    yield (
        "The checks on this candidate",
        "\n".join(f"{name}: {status}" for name, status in check_statuses(change).items()),
    )
    findings = (str(finding) for finding in change.open_findings if finding.role == work.role)
    yield "Open findings from the review of an earlier patch", "\n".join(findings)
    waived = {waiver.name: waiver.reason for waiver in change.waivers if waiver.kind == "finding"}
    accepted = (
        f"{finding}\nWaived because: {waived[finding.id]}" for finding in change.findings if finding.id in waived
    )
    yield "Findings that a person waived, not to be raised again", "\n".join(accepted)
    conflicts = dict.fromkeys(path for attempt in change.attempts for path in attempt.conflicts)
    yield "Files whose merge conflict the builder resolved; see that neither side was lost", "\n".join(conflicts)
    yield "Packages that it adds or moves", "\n".join(candidate.dependencies)
    yield "Binary files that it changes, which the diff cannot show", "\n".join(candidate.binary_paths)
    for receipt in change.receipts if work.role == "verify" else ():
        if (receipt.kind, receipt.outcome, receipt.stale) == ("check", "passed", False) and receipt.output_digest:
            yield (
                f"Receipt {receipt.id}: {receipt.name}",
                _excerpt(handle.plant.store, receipt.output_digest) or "Passed.",
            )
    yield "The whole diff", diff.decode(errors="replace").replace("\0", "\N{SYMBOL FOR NULL}")


def _feedback(change: Change, work: RunAgent, store: Store) -> Iterator[Section]:
    for item in change.feedback:
        if item.is_for(change.stage, work.task_id) and not item.addressed:
            yield f"Feedback to address ({item.kind})", _with_log(item, store)
        elif item.person:
            yield f"An earlier {item.kind} from a person, at {item.stage}", item.text


def _with_log(item: Feedback, store: Store) -> str:
    return f"{item.text} Its output:\n{_excerpt(store, item.log)}" if item.log else item.text


def _excerpt(store: Store, digest: str) -> str:
    log = text_of(store, digest)
    if (cut := len(log) - _LOG_HEAD - _LOG_TAIL) > 0:
        return f"{log[:_LOG_HEAD]}\n[{cut:,} characters left out]\n{log[-_LOG_TAIL:]}"
    return log
