"""What the reviews and checks of a pull request at its gate ask of Bobsled."""

from bobsled.broker.github.checks import checks
from bobsled.contracts.change import Change, Feedback
from bobsled.contracts.github import Checks, Pull
from bobsled.engine.github.merging import hindrance, merge, rivals, waits
from bobsled.engine.github.sighting import Opinions, failures_in
from bobsled.engine.handle import Handle
from bobsled.errors import Refusal
from bobsled.workflow.outer import (
    ApprovalWithdrawn,
    ApprovedOnGitHub,
    ChangesRequested,
    ChecksFailed,
    Note,
    UpdateRequired,
    outer_of,
)


def weigh(handle: Handle, pull: Pull, opinions: Opinions) -> bool:
    """Returns whether the change has something new to do."""
    change, policy, heard = handle.change, handle.policy, outer_of(handle.change).heard
    if requests := opinions.requests(heard):
        clean = handle.plant.redactor(policy).text
        feedback = tuple(item.but(text=clean(item.text)) for item in requests.values())
        handle.submit(ChangesRequested(feedback, tuple(requests)), person=feedback[-1].person)
        return True
    if failures_in(opinions.checks):
        return _blame(handle, pull, opinions)
    logins, lack = opinions.approval(policy.config.roles.get("code_owner", ()))
    recorded = {a.person.github for a in change.approvals if a.seat.gate == "pr" and not a.stale}
    if "pr" in change.passed and not recorded.issubset(logins):
        handle.note(ApprovalWithdrawn())
        return True
    if logins:
        # Should the approval be dismissed, what came before it must not turn into a request.
        handle.note(Note(heard=(*heard, *opinions.unheard(heard))))
    # GitHub's word comes late. A head that has the target is not moved on it.
    lacks_target = pull.mergeable_state in ("behind", "dirty") and not _is_up_to_date(handle, change)
    if lacks_target and pull.mergeable_state == "behind" and not opinions.protection.merge_queue:
        if ahead := _updated_first(handle, bool(logins)):
            return waits(handle, f"It is behind {change.target}, and is updated after {ahead} has landed.")
        handle.submit(UpdateRequired("GitHub requires the branch to be up to date"))
        return True
    stale = change.current_candidate is None or handle.binding() != change.current_candidate.binding
    if lacks_target and pull.mergeable_state == "dirty":
        if not stale:
            handle.submit(UpdateRequired(f"GitHub sees a conflict with {change.target}, where git sees none"))
        return True
    return _approved(handle, pull, opinions, logins, stale) if logins else waits(handle, lack)


def _is_up_to_date(handle: Handle, change: Change) -> bool:
    return handle.mirror.contains(handle.mirror.fetch(change.head), handle.target.commit)


def _approved(handle: Handle, pull: Pull, opinions: Opinions, logins: tuple[str, ...], stale: bool) -> bool:
    if not stale and "pr" not in handle.change.passed:
        handle.submit(ApprovedOnGitHub(pull.head, logins))
        return True
    if unmet := [check for check in opinions.checks.deciding if check.state != "passed"]:
        return waits(handle, f"It is approved, and waits for the check {unmet[0].name} ({unmet[0].conclusion}).")
    if len(opinions.approvers) < (needed := opinions.protection.approvals):
        return waits(handle, f"It is approved, and GitHub requires {needed} approvals of it.")
    # Before verifying, which each move of the target would otherwise repeat, perhaps with a review, to no end.
    if objection := hindrance(pull, opinions.protection):
        return waits(handle, f"It is approved, and {objection}")
    if not stale:
        return merge(handle, pull, opinions)
    # Each merge makes the others' evidence stale, so only the one that will land next is verified again.
    if ahead := _on_its_way(handle):
        return waits(handle, f"It is approved, and lands after {ahead}.")
    handle.note(Note(waiting=f"It is approved, and is being verified on the present {handle.change.target}."))
    return True


def _on_its_way(handle: Handle) -> str | None:
    return next((other.id for other in rivals(handle) if other.landing or other.state == "verifying"), None)


def _updated_first(handle: Handle, approved: bool) -> str | None:
    """Each merge puts the others behind again, and each update costs an approval, so one is updated at a time."""
    change = handle.change
    waiting = [other for other in rivals(handle) if other.state == change.state]
    if approved:
        ahead = [other for other in waiting if "pr" in other.passed and _is_up_to_date(handle, other)]
    else:
        ahead = [other for other in waiting if "pr" in other.passed or other.created_at < change.created_at]
    return _on_its_way(handle) or next((other.id for other in ahead), None)


def _blame(handle: Handle, pull: Pull, opinions: Opinions) -> bool:
    """A check that fails without the change is not its builder's to mend."""
    change, link = handle.change, handle.link
    target = link.target(change.target, exact=True).commit
    fork = handle.mirror.merge_base(target, change.head)
    seen = {base: checks(link.remote.github, base, opinions.protection.checks) for base in {fork, target}}
    broken = {base: {check.name for check in failures_in(found)} - set(change.fixes) for base, found in seen.items()}
    failed = failures_in(opinions.checks)
    own = [check for check in failed if check.name not in broken[fork] | broken[target]]
    # Where it forked tells whose fault it is; the target's head, whether that has been mended.
    if all(check.name in _running(seen[fork if own else target]) for check in own or failed):
        name = (own or failed)[0].name
        return waits(handle, f"The check {name} failed. It is still running on {change.target} without this.")
    if own:
        clean = handle.plant.redactor(handle.policy).text
        said = (clean(f"The check {check.name} failed on GitHub. {check.summary}") for check in own)
        failures = tuple(Feedback(stage="building", kind="check", text=text) for text in said)
        handle.submit(ChecksFailed(tuple(check.name for check in own), failures))
    elif still := [check.name for check in failed if check.name in broken[target]]:
        raise Refusal(
            "target_broken",
            f"On GitHub, the check {still[0]} fails on {change.target} without this change: see {pull.url}. "
            f"Mend {change.target} and run `bobsled resume {change.id}`; or, if this change should mend it, "
            f"`bobsled rework {change.id} --comment TEXT`.",
        )
    else:
        handle.submit(UpdateRequired(f"a check failed on a {change.target} that has since been mended"))
    return True


def _running(found: Checks) -> set[str]:
    """One that is never reported there runs on pull requests alone."""
    return {check.name for check in found.deciding if check.state == "pending" and check.conclusion != "missing"}
