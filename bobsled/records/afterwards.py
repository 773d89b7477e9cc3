"""A change's records branch. It repeats all that arrived with the change, and may only ever add to it."""

import re
from collections.abc import Iterator

from bobsled.records.reading import Break, Recorded, Unreadable, read_records
from bobsled.records.render import INDEX, RECORDS_BRANCHES, REVIEWS
from bobsled.records.timeline import Timeline

_DEEDS = re.compile(r"approvals/.*|landing\.json|evidence/[^-]+-(waiver|deploy-.*)\.json")


def records_afterwards(line: Timeline, change_id: str, arrived: Recorded) -> tuple[Recorded | None, list[Break]]:
    """None if the branch is not here, or cannot be read."""
    if (tip := line.branches.get(change_id)) is None:
        return None, []
    later: Recorded | None
    try:
        later = read_records(line.history.records(tip, change_id))
        faults = [
            *(found.message for found in later.breaks),
            *(f"{what} is not as it landed." for what in _altered(arrived, later)),
            *(
                f"{name} was later altered or removed."
                for name in _unsaid(line, change_id)
                if name not in arrived.files
            ),
        ]
    except Unreadable as unreadable:
        later, faults = None, [unreadable.found.message]
    return later, [Break("records", f"On {RECORDS_BRANCHES}{change_id}, {fault}") for fault in faults]


def _altered(arrived: Recorded, later: Recorded) -> Iterator[str]:
    was, now = arrived.change, later.change
    # A finding's file gains the review that resolved it.
    lasting = (name for name in arrived.files if name not in (INDEX, REVIEWS) and not name.endswith("-finding.json"))
    yield from (name for name in lasting if later.files.get(name) != arrived.files[name])
    findings = [finding.but(resolved_by=None) for finding in now.findings]
    yield from (f"the finding {f.id}" for f in was.findings if f.but(resolved_by=None) not in findings)
    yield from (f"its {k}" for k in ("id", "origin", "base", "authors") if getattr(was, k) != getattr(now, k))


def _unsaid(line: Timeline, change_id: str) -> Iterator[str]:
    """The decisions, landings and deploys that an earlier commit of the branch records, and its tip does not."""
    now, *earlier = (line.history.record_entries(commit, change_id) for commit in line.behind_records_of(change_id))
    for entries in earlier:
        yield from (name for name, entry in entries.items() if now.get(name) != entry and _DEEDS.fullmatch(name))
