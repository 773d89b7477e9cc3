"""Many changes at once: which are stale, and which wait for this person. One look at each repository serves all."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from bobsled.contracts.change import Change
from bobsled.contracts.views import Row, change_row
from bobsled.engine.core import Engine
from bobsled.engine.github.link import last_fetched
from bobsled.engine.views import gate_view
from bobsled.errors import BobsledError
from bobsled.workflow.guards import open_seats


def survey(engine: Engine, ids: Sequence[str]) -> set[str]:
    """Take in hand edits of changes that wait at a gate. Returns those whose target has moved."""
    store, stale = engine.store, set()
    at_gates = defaultdict(list)
    for change in store.changes(ids):
        if change.gate and not change.landed:
            at_gates[change.repository_id].append(change)
    for repository_id, changes in at_gates.items():
        heads: dict[str, str | None] = {}
        with suppress(BobsledError):
            project = engine.plant.project(store.repositories[repository_id])
            remote = {change.target for change in changes if change.lands_on == "github"}
            names = {name for change in changes for name in (change.branch, change.target)} - remote
            heads = {name: branch.commit for name, branch in project.user.branches(*names).items()}
            heads |= {name: last_fetched(project, name) for name in remote}
        for change in changes:
            if heads.get(change.branch) != change.head and not store.problem:
                with engine.holding(change.id) as handle:
                    engine.scheduler.settle(handle)
            elif change.current_candidate and change.current_candidate.binding.base != heads.get(change.target):
                stale.add(change.id)
    return stale


def waiting_for_me(engine: Engine, changes: Sequence[Change]) -> list[Change]:
    """Those that are blocked, or at a gate where the operator holds a seat by the roles last trusted."""
    repositories = engine.store.repositories
    gated = {change.repository_id for change in changes if change.gate}
    emails = {key: engine.plant.project(repositories[key]).user.operator().email.lower() for key in gated}

    def is_mine(change: Change) -> bool:
        trust = repositories[change.repository_id].trust
        seats = (trust.holders(seat) if trust else () for seat in open_seats(change))
        return any(not named or emails[change.repository_id] in map(str.lower, named) for named in seats)

    return [change for change in changes if change.blocked or is_mine(change)]


def brief(change: Change, *, stale: bool = False) -> Row:
    """Enough of a change for a row in a list."""
    return change_row(change) | {"gate": gate_view(change, stale=stale)}
