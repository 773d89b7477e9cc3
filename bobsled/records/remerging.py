"""A merge queue's merge, made again, for when an earlier entry changed one of the same files."""

from bobsled.contracts.evidence import Binding
from bobsled.git.command import GitError
from bobsled.git.history import Logged
from bobsled.records.timeline import Timeline

_BRANCHES = "bobsled/"


def is_clean_merge(line: Timeline, change_id: str, verified: Binding, base: str, arrived: Logged) -> bool:
    """Whether some head gives the verified tree on the verified base, and what arrived on this one."""
    history = line.history
    pushed = history.branches(_BRANCHES).get(change_id)
    near = dict.fromkeys(filter(None, (*arrived.parents[1:], pushed, *line.behind_records_of(change_id))))
    heads = (head for head in near if history.folder(head, change_id) == history.folder(arrived.id, change_id))
    scratch, content = history.scratch, history.content(arrived.id)
    scratch.fetch(base)

    def merged(head: str, onto: str) -> str | None:
        if (merge := scratch.merge(scratch.fetch(head), onto)).conflicts:
            return None
        return scratch.commit("refs/merged", "A merge", [onto], tree=merge.tree, keep_records=False).tree

    def gives_both(head: str) -> bool:
        try:
            # One that had already taken in the later base could undo what that brought.
            forks_once = scratch.merge_base(scratch.fetch(head), base) == scratch.merge_base(head, verified.base)
        except GitError:
            return False
        return forks_once and merged(head, verified.base) == verified.content and merged(head, base) == content

    return any(map(gives_both, heads))
