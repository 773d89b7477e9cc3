"""Once GitHub has merged a change, whoever asked: is what landed what was verified?"""

from contextlib import suppress

from bobsled.broker.github.errors import GitHubError
from bobsled.contracts.change import Landing
from bobsled.contracts.github import Pull
from bobsled.engine.github.sighting import Opinions
from bobsled.engine.handle import Handle
from bobsled.errors import Refusal
from bobsled.git.mirror import Mirror
from bobsled.project.policy import bare_policy
from bobsled.workflow.outer import ApprovedOnGitHub, Merged, Note, Reopen, on_github, outer_of


def _base_of(mirror: Mirror, commit: str, head: str) -> str:
    """What it was merged into: the first parent or, after a rebase, what precedes the copies of its commits."""

    def listed(*revisions: str) -> list[list[bytes]]:
        lines = mirror.git("log", "-z", "--format=%P%x01%ae %at %s", *revisions).split(b"\0")
        return [line.split(b"\1", 1) for line in lines if line]

    originals = [mark for _, mark in listed(head, "--not", commit)]
    line = listed("--first-parent", f"--max-count={len(originals) + 1}", commit)
    parents = line[0][0]
    for above, mark in line:
        if mark not in originals:
            break
        # Each has one copy. A script may have given the commit before them the same author, second and subject.
        originals.remove(mark)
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
    if landing.merged_by == pull.author:
        landing = landing.but(merger_email=change.creator.email)

    # A person may have been the one to queue it.
    queue = outer_of(change).queue or (opinions.protection.queue if opinions else None)
    handle.note(Note(queue=queue))
    if candidate and binding != candidate.binding and queue and pull.head == change.head:
        merged = mirror.merge(change.head, base)
        if binding.policy == candidate.binding.policy and not mirror.difference(merged.tree, content).content:
            binding = candidate.binding
            landing = landing.but(verified="by_queue" if queue == "checked" else "before_queue")
    logins = opinions.approval(policy.config.roles.get("code_owner", ()))[0] if opinions else ()
    if logins and candidate and binding == candidate.binding and "pr" not in change.passed:
        # If a guard objects, the merge is recorded as lacking the approval.
        with suppress(Refusal):
            if change.gate is None and change.stage != "verifying":
                handle.submit(Reopen(), person=on_github(pull.merged_by or logins[0]), policy=policy, binding=binding)
            handle.submit(ApprovedOnGitHub(pull.head, logins), policy=policy, binding=binding)
    if opinions and (unmet := [check.name for check in opinions.checks.deciding if check.state != "passed"]):
        landing = landing.but(unmet=(f"These checks had not passed on GitHub: {', '.join(unmet)}.",))
    handle.submit(Merged(landing), policy=policy, binding=binding)
