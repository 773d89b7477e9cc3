"""How each commit of the target came to be there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bobsled.contracts.change import Landing
from bobsled.errors import Refusal
from bobsled.git.history import History, Logged, history_of
from bobsled.records.adoptions import Adopted, adoptions_in, best_of
from bobsled.records.governing import Policies
from bobsled.records.judge import FETCH_RECORDS, Judge
from bobsled.records.reading import Break
from bobsled.records.sole_maintainer import merged_by_sole_maintainer
from bobsled.records.timeline import Span, Timeline, changes_in
from bobsled.records.verdict import Verdict

Status = Literal["governed", "adopted", "unverified", "ungoverned", "before_setup"]
"""`unverified` came with a change whose chain is broken; `ungoverned` came with none."""


@dataclass(frozen=True)
class Standing:
    commit: Logged
    status: Status
    change_id: str | None = None
    edits: tuple[str, ...] = ()
    """The changes that had landed before it, and whose records it alters."""
    adopted: Adopted | None = None
    """Also an adoption that does not hold, to say why not."""
    base: str | None = None
    """What it landed on: its parent, or the commit before the rebase that it is part of."""


@dataclass
class Survey:
    standings: list[Standing] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    set_up: str | None = None


def standings(git_directory: Path, old: str | None, new: str, landings: Mapping[str, Landing]) -> list[Standing]:
    """Each first-parent commit of `old..new`, oldest first. Both are full commit ids.

    `landings`, by change id, are taken on the ledger's word. Any other change is audited from its records.
    """
    with history_of(git_directory) as history:
        return survey(
            history, old, new, {name: landing for name, landing in landings.items() if landing.done}
        ).standings


def refuse_if_cut_off(history: History, oldest: Logged) -> None:
    if history.is_cut_off(oldest):
        remedy = f"Run `git fetch --unshallow` and `{FETCH_RECORDS}`. In GitHub Actions, check out with fetch-depth: 0."
        raise Refusal("shallow", f"This is a shallow clone, whose history stops at {oldest.id[:12]}. {remedy}")


def survey(
    history: History, old: str | None, new: str, landings: Mapping[str, Landing], *, pending: bool = False
) -> Survey:
    line, policies = Timeline(history, new, landings), Policies(history)
    wanted = line.since(old)
    if 0 in wanted:
        refuse_if_cut_off(history, line.commits[0])
    spans, edits = _place(line, range(max(wanted.start, line.set_up), wanted.stop))
    adoptions = {} if pending else adoptions_in(history)
    result = Survey(set_up=line.commits[line.set_up].id if line.set_up < len(line.commits) else None)
    owners: dict[int, tuple[Span, bool]] = {}
    for span in spans:
        result.verdicts.append(verdict := _verdict(line, policies, span, landings.get(span.change_id), pending))
        for position in span.positions:
            # Where two changes claim one commit, a broken one decides.
            if verdict.breaks or position not in owners:
                owners[position] = (span, not verdict.breaks)
    for position in wanted:
        commit, (owner, whole) = line.commits[position], owners.get(position, (None, False))
        status: Status = "governed" if whole else "unverified" if owner else "ungoverned"
        # A pull request chooses where its own line starts.
        if status == "ungoverned" and position <= line.set_up and position not in edits and not pending:
            status = "before_setup"
        before, adopted = line.before(owner.first if owner else position), None
        base = before.id if before else None
        if status in ("unverified", "ungoverned") and commit.id in adoptions:
            adopted = best_of(adoptions[commit.id], commit.id, policies.at(base))
            status = status if adopted.authority.breaks else "adopted"
        change_id = owner.change_id if owner else None
        result.standings.append(Standing(commit, status, change_id, tuple(edits.get(position, ())), adopted, base))
    return result


def _place(line: Timeline, positions: range) -> tuple[list[Span], dict[int, list[str]]]:
    """Every landing that touches these positions, and every other commit that touches records."""
    spans: list[Span] = []
    latest: dict[str, Span] = {}
    edits: dict[int, list[str]] = {}
    for position in positions:
        for change_id in changes_in(line.difference(position)):
            if change_id in latest and position in latest[change_id].positions:
                continue
            if span := line.span(change_id, position):
                spans.append(span)
                latest[change_id] = span
            else:
                edits.setdefault(position, []).append(change_id)
    return spans, edits


def _verdict(line: Timeline, policies: Policies, span: Span, known: Landing | None, pending: bool) -> Verdict:
    base, head = line.before(span.first), line.commits[span.last]
    if known and base and (known.base, known.commit) == (base.id, head.id):
        unmet = () if merged_by_sole_maintainer(known, line.history, policies.at(base.id)) else known.unmet
        return Verdict(span.change_id, head.id, base.id, breaks=[Break("landing", lack) for lack in unmet])
    return Judge(line, policies, span.change_id, base, head).verdict(pending=pending)
