"""A change's branch in the user's repository: what people did to it, and Bobsled's commits on it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bobsled.contracts.base import digest, digest_bytes
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Author
from bobsled.contracts.names import RECORDS_DIR
from bobsled.engine.drafts import draft_by_hand
from bobsled.engine.handle import Handle
from bobsled.engine.messages import record_message
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.user_repository import Branch, UserRepository
from bobsled.ledger.room import has_room
from bobsled.records.render import RECORDS_BRANCHES, artifact_paths, folder_of, render
from bobsled.workflow.landing import MoveBranch
from bobsled.workflow.rework import AdoptCommits

_DELIVERIES = 4


def own_ref(handle: Handle) -> str:
    """Where the mirror notes Bobsled's newest commit. After a crash it tells that commit from a person's."""
    return f"refs/changes/{handle.id}"


def records_branch(change_id: str) -> str:
    return f"{RECORDS_BRANCHES}{change_id}"


def send(handle: Handle, commit: str, known: Sequence[str]) -> None:
    handle.project.user.receive(handle.mirror.pack(commit, known))


def deliver(handle: Handle, commit: str, known: Sequence[str], move_ref: Callable[[], None]) -> None:
    """Send a commit, and move a ref to it. In between nothing names it, so `git gc --prune=now` may take it."""
    for tries_left in reversed(range(_DELIVERIES)):
        with room_in(handle.project.user):
            send(handle, commit, known)
            try:
                move_ref()
                break
            except Refusal:
                if handle.project.user.resolve(commit) or not tries_left:
                    raise


@contextmanager
def room_in(user: UserRepository) -> Iterator[None]:
    """Git does not always say that the disk is full, and would leave a checkout half updated."""

    def require_room() -> None:
        if user.path.exists() and not has_room(user.path):
            raise Refusal("repository", f"The disk that holds {user.path} is full. Free some space there.") from None

    require_room()
    try:
        yield
    except Refusal:
        require_room()
        raise


def publish(handle: Handle, commit: str) -> None:
    branch = handle.branches[handle.change.branch]
    deliver(handle, commit, [branch.commit, handle.target.commit], lambda: handle.project.user.advance(branch, commit))
    handle.branches[branch.name] = replace(branch, commit=commit)


def save_work(handle: Handle, name: str, commit: str) -> None:
    """Give work that is not on the branch a ref in the user's repository."""
    ref = f"refs/bobsled/saved/{handle.id}/{name}"
    if (old := handle.project.user.resolve(ref)) != commit:
        deliver(handle, commit, [handle.target.commit], lambda: handle.project.user.set_ref(ref, commit, old))


def commit_records(handle: Handle) -> None:
    change = handle.change
    files = render(change, handle.plant.store.ledger.files.read)
    records = digest({path: digest_bytes(data) for path, data in files.items()})
    if records == change.records:
        return
    message = record_message(handle, f"Record {change.id}: {change.state.replace('_', ' ')}")
    head = change.head
    if change.landed or change.offered:
        _commit_aside(handle, message, files)
    else:
        head = handle.mirror.commit_for_user(own_ref(handle), message, [head], files=files).id
        publish(handle, head)
    handle.note(MoveBranch(head, records))


def _commit_aside(handle: Handle, message: str, files: Mapping[str, bytes]) -> None:
    """Neither what follows landing, nor what would move a head that people approve, can go on the change's branch."""
    change, name, user = handle.change, records_branch(handle.id), handle.project.user
    branch = user.branches(name).get(name)
    parent = handle.mirror.fetch(branch.commit) if branch else change.head
    # An audit may need the head that was merged, and GitHub may delete the change's own branch.
    parents = [parent, change.head] if change.landed and not handle.mirror.contains(parent, change.head) else [parent]
    commit = handle.mirror.commit_for_user(f"refs/records/{change.id}", message, parents, files=files).id
    if branch:
        deliver(handle, commit, parents, lambda: user.advance(branch, commit))
    else:
        deliver(handle, commit, parents, lambda: user.set_ref(f"refs/heads/{name}", commit, None))


def refuse_rewritten_target(handle: Handle) -> None:
    """Going on would bring back commits that were taken off the target, as if they were this change's."""
    change, mirror = handle.change, handle.mirror
    bases = [change.base, *(a.base for a in change.attempts), *(receipt.binding.base for receipt in change.receipts)]
    for base in dict.fromkeys(reversed(bases)):
        if not mirror.contains(handle.target.commit, base) and mirror.contains(change.head, base):
            raise Refusal(
                "repository",
                f"{change.target} was rewritten and no longer has {base[:12]}, which {change.branch} builds on. "
                f"Move it with `git rebase --onto {change.target} {base[:12]} {change.branch}`.",
            )


def observe(handle: Handle) -> None:
    """Account for whatever happened to the branch since Bobsled last moved it."""
    change, mirror = handle.change, handle.mirror
    branch = handle.branches.get(change.branch)
    if branch is None:
        ref = f"refs/heads/{change.branch}"
        deliver(
            handle, change.head, [handle.target.commit], lambda: handle.project.user.set_ref(ref, change.head, None)
        )
        handle.branches[change.branch] = Branch(change.branch, change.head, None)
        return
    if mirror.fetch(branch.commit) == change.head:
        return
    own = mirror.resolve(own_ref(handle))
    if own and own != change.head and mirror.contains(own, change.head) and mirror.contains(branch.commit, own):
        change = handle.note(MoveBranch(own))
    if branch.commit != change.head:
        _adopt(handle, branch.commit)


def _adopt(handle: Handle, head: str) -> None:
    change, mirror, target = handle.change, handle.mirror, handle.target.commit
    difference = mirror.difference(mirror.fetch(change.head), head)
    editable = artifact_paths(change.id) if change.origin == "intent" else {}
    # Other changes' records may arrive by merging the target, and in no other way.
    not_from_target = mirror.difference(mirror.merge_base(target, head), head).records
    own = f"{folder_of(change.id)}/"
    for path in (*difference.records, *(path for path in not_from_target if not path.startswith(own))):
        if path not in editable and (path.startswith(own) or path in not_from_target):
            raise _refused(
                handle, f"it changes {path}, and only intent, spec and plan may be edited in {RECORDS_DIR}/."
            )
    edited = [path for path in editable if path in difference.records]
    edits = _edits(handle, head, edited) if edited else ()
    people = mirror.authors(head, change.head, target) or (handle.project.user.operator(),)
    # Merging the target in, or rebasing on it, makes nobody an author, though the result must be verified.
    before, after = (mirror.difference(mirror.merge_base(target, tip), tip).patch for tip in (change.head, head))
    authors = tuple(Author(kind="person", person=person) for person in people) if before != after else ()
    handle.submit(AdoptCommits(head, bool(difference.content), authors, edits), person=people[0], policy=handle.policy)


def _edits(handle: Handle, head: str, paths: list[str]) -> tuple[Draft, ...]:
    entries, names = handle.mirror.entries(head, *paths), artifact_paths(handle.id)
    if gone := [path for path in paths if path not in entries or not entries[path].is_file]:
        raise _refused(handle, f"{gone[0]} is no longer a file.")
    texts, policy, store = handle.mirror.read(entries), handle.policy, handle.plant.store
    try:
        return tuple(draft_by_hand(names[path], path, texts[path], handle.change, policy, store) for path in paths)
    except InvalidInput as problem:
        raise _refused(handle, problem.message) from None


def _refused(handle: Handle, why: str) -> Refusal:
    change = handle.change
    remedy = f"Mend or revert that in a new commit (the last accepted one is {change.head[:12]})."
    return Refusal("records", f"A commit on {change.branch} is refused: {why} {remedy}")
