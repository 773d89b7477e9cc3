"""Checks the chain, its head and every retained file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bobsled.ledger.schema import DIGEST_SQL, GENESIS
from bobsled.ledger.store import Ledger

_MOST_LISTED = 20
_BREAKS = f"""
SELECT seq, previous, altered FROM (
    SELECT seq, prev_digest, digest <> {DIGEST_SQL} AS altered,
           lag(seq, 1, 0) OVER (ORDER BY seq) AS previous,
           lag(digest, 1, '{GENESIS}') OVER (ORDER BY seq) AS previous_digest
    FROM events)
WHERE altered OR seq <> previous + 1 OR prev_digest <> previous_digest ORDER BY seq LIMIT {_MOST_LISTED}
"""
_RETAINED = """
SELECT json_extract_string(try_cast(payload AS JSON), '$.digest') FROM events WHERE type = 'file.retained'
EXCEPT SELECT unnest(json_extract_string(try_cast(payload AS JSON), '$.files[*]'))
       FROM events WHERE type = 'ledger.loss_recorded'
ORDER BY 1
"""


@dataclass(frozen=True)
class Verification:
    events: int
    files: int
    problems: tuple[str, ...]
    lost_files: tuple[str, ...]
    broken: bool
    """Events were altered or taken from the middle, which no record of a loss can make good."""


def chain_breaks(ledger: Ledger) -> list[str]:
    with ledger.cursor() as cursor:
        return [_describe(*row) for row in cursor.execute(_BREAKS).fetchall()]


def _describe(seq: int, previous: int, altered: bool) -> str:
    if altered:
        return f"Event {seq} was altered."
    if seq == previous + 1:
        return f"Event {seq} does not follow from event {previous}."
    return f"Event {seq - 1} is missing." if seq == previous + 2 else f"Events {previous + 1} to {seq - 1} are missing."


def retained_digests(ledger: Ledger) -> list[str]:
    """Every file that the ledger should hold: all it retained, but for recorded losses."""
    with ledger.cursor() as cursor:
        return [digest for (digest,) in cursor.execute(_RETAINED).fetchall() if digest]


def verify(ledger: Ledger) -> Verification:
    retained = retained_digests(ledger)
    with ThreadPoolExecutor(1) as beside:
        breaks = beside.submit(chain_breaks, ledger)
        lost = tuple(digest for digest in retained if not ledger.files.is_intact(digest))
    problems = breaks.result()
    broken = bool(problems)
    if loss := ledger.find_loss():
        problems.append(loss)
    problems += [f"The retained file {ledger.files.path(d)} is missing or altered." for d in lost[:_MOST_LISTED]]
    if len(lost) > _MOST_LISTED:
        problems.append(f"So are {len(lost) - _MOST_LISTED} more.")
    return Verification(ledger.head.seq, len(retained), tuple(problems), lost, broken)
