"""Attempts that run at once share budgets. One waits while others have been promised too much of what is left."""

import threading
from collections.abc import Sequence

from bobsled.contracts.budgets import UNITS, Allowance, Spend
from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.identity import Attempt
from bobsled.engine.evals.day import spent_today
from bobsled.engine.leases import Lease
from bobsled.engine.store import Store
from bobsled.workflow.budgets import allowances
from bobsled.workflow.due import RunAgent, due

promising = threading.Lock()
"""Held from working out an attempt's allowances until it is journalled, so that nothing is promised twice."""
_SMALLEST_PART_OF_A_SHARE = 0.5
_LOOK_SECONDS = 0.1


def share_out(store: Store, change: Change, config: Config, *, on_login: bool) -> tuple[Allowance, ...] | None:
    """What the change's next attempt may use. None if that will be more once a running attempt has ended."""
    # Read first: an attempt that ends in between then counts twice, where the other order would miss it.
    running = _running(store, change)
    today = spent_today(store, change.repository_id, config)
    elsewhere = [attempt for attempt in running if attempt not in change.running]
    idle = change.but(attempts=tuple(attempt for attempt in change.attempts if attempt not in change.running))
    given, at_worst, even = (
        allowances(each, config, spent, on_login=on_login)
        for each, spent in ((change, today), (change, today + _promised(elsewhere)), (idle, today))
    )
    is_used_up = any(share.left <= 0 for share in even)
    is_short = any(
        worst.left < own.left or own.left < share.left * _SMALLEST_PART_OF_A_SHARE
        for own, worst, share in zip(given, at_worst, even, strict=True)
    )
    return None if is_short and not is_used_up else given


def wait_for_a_share(store: Store, change: Change, work: RunAgent) -> Lease:
    """Lasts until one of the repository's running attempts has ended."""
    awaited = {attempt.id for attempt in _running(store, change)}

    def run(cancel: threading.Event) -> None:
        while awaited and not cancel.is_set() and awaited <= {attempt.id for attempt in _running(store, change)}:
            cancel.wait(_LOOK_SECONDS)

    return Lease(lambda latest: work in due(latest), run)


def _running(store: Store, change: Change) -> list[Attempt]:
    beside = (other for other in store.unfinished() if other.repository_id == change.repository_id)
    return [attempt for other in beside for attempt in other.running]


def _promised(attempts: Sequence[Attempt]) -> Spend:
    given = [allowance for attempt in attempts for allowance in attempt.allowances]
    return Spend().but(**{unit: sum(each.left for each in given if each.unit == unit) for unit in UNITS})
