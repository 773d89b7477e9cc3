"""The verifying stage: make the merge candidate, then run its checks."""

import threading
from contextlib import closing

from bobsled.contracts.evidence import Candidate, Receipt
from bobsled.engine.availability import ready_environment
from bobsled.engine.branch import own_ref, publish, refuse_rewritten_target, save_work
from bobsled.engine.checks import CheckRun
from bobsled.engine.handle import Handle
from bobsled.engine.leases import Lease
from bobsled.engine.messages import record_message
from bobsled.engine.store import now
from bobsled.environments.redaction import spellings
from bobsled.errors import InvalidInput, Refusal
from bobsled.git import diffs
from bobsled.project.cases import policy_cases
from bobsled.project.dependencies import dependencies_added, is_manifest
from bobsled.project.snapshot import snapshot_at
from bobsled.records.render import folder_of
from bobsled.workflow.cases import failures
from bobsled.workflow.due import RunChecks, due
from bobsled.workflow.landing import MoveBranch
from bobsled.workflow.rules import violations
from bobsled.workflow.verification import Conclude, ProposeCandidate, RecordReceipt, ReportConflict, Ruling


def prepare(handle: Handle) -> None:
    change, mirror, base = handle.change, handle.mirror, handle.target.commit
    refuse_rewritten_target(handle)
    commit = change.head
    if not mirror.contains(change.head, base):
        merge = mirror.merge(change.head, base)
        if merge.conflicts:
            handle.submit(ReportConflict(merge.conflicts))
            return
        message = record_message(handle, f"Merge {change.target} into {change.branch}")
        ref = f"refs/candidates/{change.id}" if change.offered else own_ref(handle)
        commit = mirror.commit_for_user(ref, message, [change.head, base], tree=merge.tree).id
        if change.offered:
            save_work(handle, "candidate", commit)
        else:
            publish(handle, commit)
            change = handle.note(MoveBranch(commit))
    difference = mirror.difference(base, commit)
    if foreign := [path for path in difference.records if not path.startswith(f"{folder_of(change.id)}/")]:
        remedy = f"Restore it from {change.target} on {change.branch}."
        raise Refusal("records", f"The change would alter another change's record, {foreign[0]}. {remedy}")
    _refuse_secrets(handle, base, commit)
    earlier = change.candidate.binding.base if change.candidate else base
    touched = mirror.touched(earlier, base) if earlier != base else frozenset[str]()
    proposal = ProposeCandidate(
        commit=commit,
        patch=difference.patch,
        paths=difference.content,
        touched=touched,
        rulings=_rulings(handle, base, commit),
        dependencies=dependencies_added(diffs.edits(mirror, base, commit, is_manifest)),
        binary_paths=diffs.binary_paths(mirror, base, commit),
    )
    handle.submit(proposal, binding=handle.policy.binding(mirror.content(commit).tree, base))


def _rulings(handle: Handle, base: str, commit: str) -> tuple[Ruling, ...]:
    rules = {name: file for name, file in handle.policy.files.items() if file.rule}
    changed = diffs.edits(handle.mirror, base, commit) if rules else []
    redact, rulings = handle.plant.redactor(handle.policy).text, []
    for name, file in rules.items():
        found = violations(file, changed)
        said = "\n".join(found or ["No file that it applies to has changed." if found is None else "The rule is met."])
        (log,) = handle.plant.store.retain(redact(f"{said}\n").encode())
        rulings.append(Ruling(name, "skipped" if found is None else "failed" if found else "passed", log))
    return tuple(rulings)


def _refuse_secrets(handle: Handle, base: str, commit: str) -> None:
    """Harvest refuses an agent's; this catches a person's, and work saved while the secret was not in memory."""
    handle.require_secrets()
    change, secrets = handle.change, handle.policy.secrets
    if not secrets:
        return
    added = diffs.lines_ever_added(handle.mirror, base, commit)
    for name, secret in secrets.items():
        for form in (form for form in spellings(secret) if form in added):
            # A value that the target's own files hold is not this change's doing.
            if not any(form in (edit.before or b"") for edit in diffs.edits(handle.mirror, base, commit)):
                remedy = "Rewrite that commit without it, and replace the secret."
                raise Refusal("repository", f"A commit on {change.branch} holds the value of {name}. {remedy}")


def conclude(handle: Handle) -> None:
    change = handle.change
    if change.origin == "config" and change.current_candidate:
        _check_policy(handle, change.current_candidate)
    handle.submit(Conclude())


def _check_policy(handle: Handle, candidate: Candidate) -> None:
    """A config change's check: the policy that it brings must load, and pass the repository's own cases."""
    store, started, problem = handle.plant.store, now(), None
    try:
        policy = handle.load(snapshot_at(handle.mirror, candidate.commit))
        policy.require_bands()
        keys = policy.untrusted_keys(handle.repository.trust)
        said = f"The policy loads. Privileged settings that differ from those trusted: {', '.join(keys) or 'none'}."
        shipped, own = (failures(cases, policy.config, policy.files) for cases in policy_cases(policy.snapshot))
        # Bobsled's cases are only listed: a team may loosen a default on purpose.
        said, problem = "\n".join((said, *shipped, *own)), " ".join(own) or None
    except InvalidInput as error:
        said = problem = error.message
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
        output_digest=store.retain(f"{said}\n".encode())[0],
        ledger=store.ledger.head,
    )
    handle.submit(RecordReceipt(receipt))
    if problem:
        raise Refusal("config", f"On {handle.change.branch}: {problem}")


def start(handle: Handle, work: RunChecks) -> Lease:
    """Checks are not journalled: a crash reruns them."""
    candidate, policy, variables = handle.change.current_candidate, handle.policy, handle.variables.values
    assert candidate
    handle.require_secrets()
    ready_environment(handle.plant, policy, variables)
    base = candidate.binding.base
    commit = candidate.commit if work.subject == "candidate" else base
    checks = CheckRun(handle.plant, handle.project, policy, variables["PATH"], commit, base, work.subject)

    def run(cancel: threading.Event) -> None:
        # From the first check, since a later one may use what it made; and only as far as is still needed.
        with closing(checks.receipts([check.name for check in candidate.checks if check.applies], cancel)) as runs:
            for receipt in runs:
                with handle.lock:
                    record = RecordReceipt(receipt.but(candidate_id=candidate.id))
                    if lease.expired or work not in due(handle.note(record)):
                        return

    lease = Lease(lambda change: change.state == "verifying" and change.current_candidate == candidate, run)
    return lease
