"""Merges by expected head, one change at a time, and confirms what GitHub made of it."""

import re

from bobsled.broker.github.errors import GitHubError
from bobsled.broker.github.pulls import pull as read_pull
from bobsled.broker.github.text import plain
from bobsled.contracts.change import Landing
from bobsled.contracts.github import Pull
from bobsled.contracts.github_mutations import MergePull
from bobsled.engine.github.offering import granted, perform, settle_effects
from bobsled.engine.github.sighting import Opinions
from bobsled.engine.grants import require_live_trials, require_protection
from bobsled.engine.handle import Handle
from bobsled.engine.landing import queue_of, trailers_of
from bobsled.engine.messages import work_message
from bobsled.errors import Refusal
from bobsled.git.mirror import Mirror
from bobsled.project.policy import bare_policy
from bobsled.workflow.landing import EndLanding, StartLanding
from bobsled.workflow.outer import ApprovedOnGitHub, Merged, Note, outer_of

_OWN_CHECK = re.compile(r"\bbobsled[ _-]check\b", re.IGNORECASE)


def _obstacle(handle: Handle, pull: Pull, opinions: Opinions) -> str | None:
    if unmet := [check for check in opinions.checks.deciding if check.state != "passed"]:
        on_target = " It fails on the target too." * (unmet[0].name in opinions.broken_on_target)
        return f"It is approved, and waits for the check {unmet[0].name} ({unmet[0].conclusion}).{on_target}"
    if (first := queue_of(handle.plant.store, handle.change)[0]) != handle.id:
        return f"It is approved, and lands after {first}."
    if not (pull.ready or opinions.protection.merge_queue):
        return f"It is approved, and GitHub still calls it {pull.mergeable_state}."
    return None


def merge(handle: Handle, pull: Pull, opinions: Opinions) -> bool:
    """Returns whether anything was done."""
    change, rules, settings = handle.change, opinions.protection, handle.link.settings
    try:
        require_protection(rules, settings.merge_method, granted(handle, "merge"))
        require_live_trials(handle.plant.store, handle.policy.config)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"It is approved. {refusal.message} Or merge it yourself: {pull.url}") from None
    if obstacle := _obstacle(handle, pull, opinions):
        handle.note(Note(waiting=obstacle))
        return False
    method = rules.merge_method(settings.merge_method)
    assert method
    title, _, message = work_message(handle, plain(change.title), trailers_of(change)).partition("\n")
    request = MergePull(
        key=f"{change.id} {len(change.steps)}",
        number=pull.number,
        head=change.head,
        base=change.target,
        method="queue" if rules.merge_queue else method,
        title=f"{title} (#{pull.number})",
        message=message.strip(),
    )
    with handle.project.landing:
        settle_effects(handle)
        # GitHub takes no expected base, so the last look at it comes as late as it can.
        if handle.link.target(change.target, exact=True).commit != handle.target.commit:
            handle.look_again()
            return True
        handle.submit(StartLanding(Landing(commit=change.head, base=handle.target.commit)))
        if rules.merge_queue:
            checked = any(_OWN_CHECK.search(check.name) for check in rules.checks)
            handle.note(Note(queue="checked" if checked else "advisory", waiting="It is in the merge queue."))
        try:
            done = perform(handle, request, "merge")
        except GitHubError as error:
            settle_effects(handle)
            handle.note(EndLanding(landed=False))
            handle.note(Note(queue=None))
            if error.code != "moved":
                raise
            return True
        if not done.queued:
            follow_merge(handle, read_pull(handle.link.remote.github, pull.number), opinions)
    return True


def await_merge(handle: Handle, pull: Pull) -> bool:
    """A merge was begun, and the pull request is still open."""
    if pull.queued:
        return False
    settle_effects(handle)
    dropped = outer_of(handle.change).queue
    handle.note(EndLanding(landed=False))
    handle.note(Note(queue=None, waiting=""))
    if dropped:
        raise Refusal("github", f"The pull request has left the merge queue unmerged. See why at {pull.url}.")
    return True


def _base_of(mirror: Mirror, commit: str, head: str) -> str:
    """What it was merged into: the first parent or, after a rebase, what precedes the copies of its commits."""

    def listed(*revisions: str) -> list[list[bytes]]:
        lines = mirror.git("log", "-z", "--format=%P%x01%ae %at %s", *revisions).split(b"\0")
        return [line.split(b"\1", 1) for line in lines if line]

    originals = {mark for _, mark in listed(head, "--not", commit)}
    newest, *older = listed("--first-parent", f"--max-count={len(originals) + 1}", commit)
    parents = newest[0]
    for above, mark in older if newest[1] in originals else ():
        if mark not in originals:
            break
        parents = above
    return parents.split()[0].decode()


def follow_merge(handle: Handle, pull: Pull, opinions: Opinions | None) -> None:
    change, mirror, link = handle.change, handle.mirror, handle.link
    if pull.state != "merged" or pull.merge_commit is None:
        return
    target = link.target(change.target, exact=True).commit
    if pull.base_branch != change.target:
        raise Refusal(
            "github", f"{pull.url} was merged into {pull.base_branch}. End it with `bobsled cancel {change.id}`."
        )
    if not mirror.resolve(f"{pull.merge_commit}^{{commit}}") or not mirror.contains(target, pull.merge_commit):
        raise GitHubError(f"{change.target} does not show the merge yet.", "unreachable")
    handle.look_again()
    link.remote.fetch_pull(pull.number)
    base, content = _base_of(mirror, pull.merge_commit, pull.head), mirror.content(pull.merge_commit).tree
    snapshot = handle.project.snapshot(base)
    policy = bare_policy(snapshot, handle.repository) if change.origin == "config" else handle.load(snapshot)
    binding, candidate = policy.binding(content, base), change.current_candidate
    landing = Landing(commit=pull.merge_commit, base=base, merged_by=None if change.landing else pull.merged_by)

    if candidate and binding != candidate.binding and outer_of(change).queue and pull.head == change.head:
        merged = mirror.merge(change.head, base)
        if binding.policy == candidate.binding.policy and not mirror.difference(merged.tree, content).content:
            binding, landing = (
                candidate.binding,
                landing.but(verified="by_queue" if outer_of(change).queue == "checked" else "before_queue"),
            )
    logins = opinions.approval(policy.config.roles.get("code_owner", ()))[0] if opinions else ()
    if logins and change.gate and candidate and binding == candidate.binding:
        handle.submit(ApprovedOnGitHub(pull.head, logins), policy=policy, binding=binding)
    if opinions and (unmet := [check.name for check in opinions.checks.deciding if check.state != "passed"]):
        landing = landing.but(unmet=(f"These checks had not passed on GitHub: {', '.join(unmet)}.",))
    handle.submit(Merged(landing), policy=policy, binding=binding)
