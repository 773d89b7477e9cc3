"""A long ledger, made of copies of one whole change. Each has its own ids, files, day, runner and model."""

import hashlib
import random
import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import batched

from benchmarks.harness import Bench
from bobsled.engine.store import Store
from bobsled.ledger.files import Files
from bobsled.ledger.schema import StoredEvent
from bobsled.ledger.store import Ledger

_PAIRS = [(runner, f"{runner}-{number}") for runner in ("claude", "codex", "copilot") for number in range(3)]
_EVENTS_A_DAY = 2000
_TEXTS = ("id", "change_id", "attempt_id", "payload")


class _Original:
    def __init__(self, ledger: Ledger, after: int, change_id: str) -> None:
        self.change_id, self.files = change_id, ledger.files
        self.rows = list(ledger.rows(after))
        retained = (row.id.removeprefix("file.") for row in self.rows if row.type == "file.retained")
        self.sizes = {digest: self.files.path(digest).stat().st_size for digest in retained}
        self.attempts = {row.attempt_id for row in self.rows if row.attempt_id}
        names = (change_id, *self.sizes, *self.attempts, '"runner":"instant"', '"model":"none"', '"cost_usd":null')
        self.days = {row.at.date() for row in self.rows}
        self._names = re.compile("|".join(map(re.escape, (*names, *(f"{day}T" for day in self.days)))))

    def copy(self, age: timedelta) -> Iterator[StoredEvent]:
        runner, model = random.choice(_PAIRS)
        key = random.randbytes(6).hex()
        new = {
            self.change_id: f"an-earlier-change-{key}",
            '"runner":"instant"': f'"runner":"{runner}"',
            '"model":"none"': f'"model":"{model}"',
            '"cost_usd":null': f'"cost_usd":{random.uniform(0.01, 2):.4f}',
        }
        new |= {f"{day}T": f"{day - age}T" for day in self.days}
        new |= {attempt: random.randbytes(6).hex() for attempt in self.attempts}
        new |= {digest: _retained(self.files, max(size, 16)) for digest, size in self.sizes.items()}
        for row in self.rows:
            texts = {
                name: text and self._names.sub(lambda m: new[m[0]], text)
                for name in _TEXTS
                for text in [getattr(row, name)]
            }
            yield row._replace(
                at=row.at - age, **texts | ({} if row.type == "file.retained" else {"id": f"{key}.{row.id}"})
            )


def _retained(files: Files, size: int) -> str:
    """As `Files.put`, without waiting for the disk."""
    data = random.randbytes(size)
    path = files.path(digest := hashlib.sha256(data).hexdigest())
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return digest


def _continuing(ledger: Ledger, original: _Original, events: int) -> Iterator[StoredEvent]:
    seq, digest = ledger.head.seq, ledger.head.digest
    while seq < events:
        for row in original.copy(timedelta(days=2 + (events - seq) // _EVENTS_A_DAY)):
            row = row._replace(seq=(seq := seq + 1), prev_digest=digest)
            yield row._replace(digest=(digest := row.computed_digest()))


def grow(b: Bench, events: int) -> None:
    """Until the ledger has that many events, with its caches up to date. The control plane is left stopped."""
    after = b.bob("ledger", "verify")["events"]
    change_id = b.whole_change()
    b.bob("stop")
    ledger = Ledger(b.home)
    for rows in batched(_continuing(ledger, _Original(ledger, after, change_id), events), 5000):
        ledger.extend(rows)
    ledger.close()
    store = Store(b.home)
    assert not store.problem, store.problem
    store.save()
    store.ledger.close()
