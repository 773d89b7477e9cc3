"""The verifying stage: make the merge candidate, then run its checks."""

from collections.abc import Callable

from bobsled.contracts.evidence import Candidate, Receipt
from bobsled.contracts.names import CONFIG_PATH
from bobsled.engine.branch import own_ref, publish
from bobsled.engine.checks import CheckRun
from bobsled.engine.handle import Handle, Lease
from bobsled.engine.preflight import ready_environment
from bobsled.engine.store import now
from bobsled.environments.redaction import spellings
from bobsled.errors import InvalidInput, Refusal
from bobsled.project.snapshot import snapshot_at
from bobsled.records.render import folder_of
from bobsled.workflow.due import RunChecks
from bobsled.workflow.landing import MoveBranch
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt, ReportConflict


def prepare(handle: Handle) -> None:
    change, mirror, base = handle.change, handle.mirror, handle.target.commit
    _refuse_rewritten_target(handle)
    if not mirror.contains(change.head, base):
        merge = mirror.merge(change.head, base)
        if merge.conflicts:
            handle.submit(ReportConflict(merge.conflicts))
            return
        message = f"Merge {change.target} into {change.branch}\n\nBobsled-Change: {change.id}\n"
        commit = mirror.commit(own_ref(handle), message, [change.head, base], tree=merge.tree).id
        publish(handle, commit)
        change = handle.note(MoveBranch(commit))
    difference = mirror.difference(base, change.head)
    if foreign := [path for path in difference.records if not path.startswith(f"{folder_of(change.id)}/")]:
        remedy = f"Restore it from {change.target} on {change.branch}."
        raise Refusal("records", f"The change would alter another change's record, {foreign[0]}. {remedy}")
    _refuse_secrets(handle, base)
    earlier = change.candidate.binding.base if change.candidate else base
    touched = mirror.touched(earlier, base) if earlier != base else frozenset[str]()
    proposal = ProposeCandidate(change.head, difference.patch, difference.content, touched)
    handle.submit(proposal, binding=handle.policy.binding(mirror.content(change.head).tree, base))


def _refuse_secrets(handle: Handle, base: str) -> None:
    """Harvest refuses an agent's; this catches a person's, and work saved while the secret was not in memory."""
    handle.require_secrets()
    secrets = handle.policy.secrets
    for path, (before, after) in handle.mirror.changed_files(base, handle.change.head).items() if secrets else ():
        for name, secret in secrets.items():
            if any(after.count(form) > before.count(form) for form in spellings(secret)):
                remedy = f"Take it out of {handle.change.branch} and its history, and replace the secret."
                raise Refusal("repository", f"{path} holds the value of {name}. {remedy}")


def _refuse_rewritten_target(handle: Handle) -> None:
    """Merging would bring back commits that were taken off the target, as if they were this change's."""
    change, mirror = handle.change, handle.mirror
    bases = [*(attempt.base for attempt in change.attempts), *(receipt.binding.base for receipt in change.receipts)]
    for base in dict.fromkeys(reversed(bases)):
        if not mirror.contains(handle.target.commit, base) and mirror.contains(change.head, base):
            raise Refusal(
                "repository",
                f"{change.target} was rewritten and no longer has {base[:12]}, which {change.branch} builds on. "
                f"Move it with `git rebase --onto {change.target} {base[:12]} {change.branch}`.",
            )


def conclude(handle: Handle) -> None:
    change = handle.change
    if change.origin == "config" and change.current_candidate:
        _check_policy(handle, change.current_candidate)
    handle.submit(Conclude())


def _check_policy(handle: Handle, candidate: Candidate) -> None:
    """A config change's check: the policy that it brings must load."""
    store, started, problem = handle.plant.store, now(), None
    try:
        handle.load(snapshot_at(handle.mirror, candidate.commit))
    except InvalidInput as error:
        problem = error.message
    receipt = Receipt(
        id="",
        kind="policy",
        name="load",
        subject="candidate",
        outcome="failed" if problem else "passed",
        commit=candidate.commit,
        binding=candidate.binding,
        candidate_id=candidate.id,
        started_at=started,
        ended_at=now(),
        exit_code=int(bool(problem)),
        output_digest=store.retain(f"{problem or f'{CONFIG_PATH}, policies and prompts load.'}\n".encode())[0],
        ledger=store.ledger.head,
    )
    handle.submit(RecordReceipt(receipt))
    if problem:
        raise Refusal("config", f"On {handle.change.branch}: {problem}")


def start(handle: Handle, work: RunChecks) -> Callable[[], None]:
    """Returns what runs the checks, to be called without the lock. They are not journalled: a crash reruns them."""
    candidate, policy, variables = handle.change.current_candidate, handle.policy, handle.variables.values
    assert candidate
    handle.require_secrets()
    ready_environment(policy, variables)
    base = candidate.binding.base
    commit = candidate.commit if work.subject == "candidate" else base
    checks = CheckRun(handle.plant, handle.project, policy, variables["PATH"], commit, base, work.subject)
    handle.lease = lease = Lease(lambda change: change.state == "verifying" and change.current_candidate == candidate)

    def run() -> None:
        for receipt in checks.receipts(work.names, lease.cancel):
            with handle.lock:
                handle.note(RecordReceipt(receipt.but(candidate_id=candidate.id)))

    return run
