"""The ledger and the state folded from it, kept in step."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bobsled.contracts import events as ev
from bobsled.contracts.budgets import Spend
from bobsled.contracts.change import Change
from bobsled.contracts.identity import Pause, Person
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.day_spend import DaySpend
from bobsled.errors import BobsledError, InvalidInput, Refusal
from bobsled.ledger.columns import event_rows
from bobsled.ledger.group_commit import GroupCommit
from bobsled.ledger.room import DiskFull
from bobsled.ledger.store import Ledger
from bobsled.ledger.tables import Tables, Unsaved
from bobsled.workflow.evolve import evolve

log = logging.getLogger(__name__)
_ENDED_IN_MEMORY = 200
_REPLAYED_AT_ONCE = 20_000
_SHED_SECONDS = 20


def now() -> datetime:
    return datetime.now(UTC)


def new_event(payload: ev.Payload, person: Person | None = None) -> ev.Event:
    """An event that belongs to no change."""
    return ev.Event(uuid.uuid4().hex, str(person or ev.SYSTEM), now(), payload)


class Store:
    def __init__(self, home: Path) -> None:
        self.ledger = Ledger(home)
        self.tables = Tables(self.ledger)
        self.changed = threading.Condition(threading.RLock())
        self._appends = GroupCommit(self.changed, self._commit)
        self._repositories: dict[str, Repository] = {}
        self.damage: str | None = None
        self._pauses: dict[str, Pause] = {}
        self._entries: dict[type[ev.Journalled], dict[str, Any]] = {}
        self._today: DaySpend | None = None
        self._index: dict[str, str] = {}
        self._live: dict[str, Change] = {}
        self._ended: dict[str, Change] = {}
        self._retained = deque[str](maxlen=200)
        self._unsaved = Unsaved()
        self._saving = threading.RLock()
        self._shed_at = time.monotonic()
        self._saved_seq = self.tables.saved_seq()
        try:
            self._load()
        except ValidationError:
            log.exception("The cached state is unreadable, so it is rebuilt.")
            self.rebuild()

    @property
    def repositories(self) -> dict[str, Repository]:
        """Under the lock, so that nobody is handed those that a rebuild has only half folded."""
        with self.changed:
            return self._repositories

    def _load(self) -> None:
        if self._saved_seq is None:
            self.rebuild()
            return
        self._repositories = {repository.id: repository for repository in self.tables.repositories()}
        self._pauses = {pause.account: pause for pause in self.tables.pauses()}
        self._index = self.tables.change_index()
        self._live = {change.id: change for change in self.tables.live_changes()}
        self._replay(self._saved_seq)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Hold off every append and every save."""
        with self._saving, self.changed:
            yield

    def rebuild_and_compare(self) -> bool:
        """Returns whether the rebuilt caches are identical to those that were there."""
        with self.exclusive():
            self.save()
            before = self.tables.fingerprint()
            self.rebuild()
            return self.tables.fingerprint() == before

    def rebuild(self) -> None:
        """Forget every cache and fold the whole ledger again."""
        with self.exclusive():
            self._repositories, self._index, self._live, self._ended = {}, {}, {}, {}
            self._unsaved, self._pauses, self._today, self.damage = Unsaved(), {}, None, None
            self._entries, self._saved_seq = {}, None
            self._replay(0)
            self.save()

    def _replay(self, after: int) -> None:
        """Saves as it goes, so that a ledger of any length is folded in little memory."""
        try:
            for seq, event in enumerate(self.ledger.events(after), after + 1):
                self._fold(event)
                if seq % _REPLAYED_AT_ONCE == 0:
                    # With no room, the rest is folded in memory.
                    with suppress(DiskFull):
                        self._save(seq)
        except (BobsledError, ValueError, KeyError, StopIteration) as error:
            self.damage = f"The ledger cannot be replayed: {error} Run `bobsled ledger verify`."
        except Exception as error:
            # The state stops short of the ledger, so it may be neither decided on nor saved as whole.
            self.damage = f"A replay of the ledger broke off: {error!r}. Run `bobsled ledger rebuild`."
            raise

    def _fold(self, event: ev.Event) -> None:
        self._unsaved.rows += event_rows(event, self.ledger.files)
        states = self._unsaved.states
        if isinstance(entry := event.payload, ev.Journalled):
            states[f"{entry.type} {entry.key}"] = entry
            if type(entry) in self._entries:
                self._entries[type(entry)][entry.key] = entry
        match event.payload:
            case ev.RepositoryAdded() | ev.RepositoryTrusted() | ev.RepositoryRemoved() as payload:
                self._repositories[payload.repository.id] = states[payload.repository.id] = payload.repository
            case ev.RunnerPaused(pause=pause):
                # Attempts that ran at once are refused one after another, and a guess must not shorten a known wait.
                longer = max(pause, self._pauses.get(pause.account, pause), key=lambda each: each.until)
                self._pauses[pause.account] = states[pause.account] = longer
            case ev.RunnerReleased(account=account):
                self._pauses[account] = states[account] = self._pauses[account].but(until=event.at)
            case _ if event.change_id:
                change = evolve(self.change(event.change_id) if event.change_id in self._index else None, event)
                self._index[change.id] = change.repository_id
                self._live[change.id] = states[change.id] = change
                if self._today and isinstance(event.payload, ev.AttemptFinished):
                    self._today.count(change)

    def spent_today(self, repository_id: str) -> Spend:
        """By the attempts of one repository that ended since local midnight."""
        midnight = now().astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        with self.changed:
            if self._today is None or self._today.midnight != midnight:
                today = DaySpend(midnight)
                for saved in self.tables.spending_since(midnight):
                    today.add(*saved)
                for change in self._live.values():
                    today.count(change)
                self._today = today
            spent = self._today.of(repository_id)
            incidents = (entry.incident for entry in self._journal(ev.IncidentMoved).values())
            diagnoses = (i.attempt for i in incidents if i.attempt and i.repository_id == repository_id)
            return sum((a.spend for a in diagnoses if a.ended_at and a.ended_at >= midnight), spent)

    def entries[Entry: ev.Journalled](self, kind: type[Entry]) -> dict[str, Entry]:
        """The latest payload of one type for each key, in no fixed order."""
        with self.changed:
            return dict(self._journal(kind))

    def entries_where[Entry: ev.Journalled](self, kind: type[Entry], path: str, value: str) -> list[Entry]:
        """Those with this text at a dotted path. No others are parsed, so a long journal does not slow the start."""
        with self.changed:
            found = self._with_unsaved(kind, self.tables.entries_where(kind, path, value))
        return [entry for entry in found.values() if attrgetter(path)(entry) == value]

    def entry[Entry: ev.Journalled](self, kind: type[Entry], key: str) -> Entry | None:
        with self.changed:
            return self._journal(kind).get(key)

    def _journal[Entry: ev.Journalled](self, kind: type[Entry]) -> dict[str, Entry]:
        """Read at its first use, so that a long journal does not slow the start."""
        if kind not in self._entries:
            self._entries[kind] = self._with_unsaved(kind, self.tables.entries(kind))
        return self._entries[kind]

    def _with_unsaved[Entry: ev.Journalled](self, kind: type[Entry], saved: list[Entry]) -> dict[str, Entry]:
        unsaved = [state for state in self._unsaved.states.values() if isinstance(state, kind)]
        return {entry.key: entry for entry in (*saved, *unsaved)}

    def pause_of(self, account: str) -> Pause | None:
        pause = self._pauses.get(account)
        return pause if pause and pause.until > now() else None

    def pair_results(self, repository_id: str) -> list[Row]:
        self.save()
        return self.tables.pair_results(repository_id)

    def eval_ids(self, suite: str) -> set[str]:
        self.save()
        return self.tables.eval_ids(suite)

    def latest(self, journal: str, *keys: str) -> list[Row]:
        self.save()
        return self.tables.latest(journal, *keys)

    def save(self) -> None:
        """Write the caches. Appends do not wait for this: a crash only means replaying a few events."""
        self._save(None)

    def _save(self, folded_through: int | None) -> None:
        with self._saving:
            with self.changed:
                # Caches of a replay that stopped short must not pass for whole ones.
                seq = -1 if self.damage else folded_through or self.ledger.head.seq
                unsaved = self._unsaved.copy()
            if seq == self._saved_seq:
                return
            self.tables.save(unsaved, seq, replace=self._saved_seq is None)
            with self.changed:
                self._saved_seq = seq
                self._unsaved.forget(unsaved)
                for key, state in unsaved.states.items():
                    if isinstance(state, Change) and state.at_rest and key not in self._unsaved.states:
                        self._remember(self._live.pop(key))

    def shed_cache(self) -> None:
        """Seldom enough that a run of large queries finds its blocks still in memory."""
        if time.monotonic() - self._shed_at > _SHED_SECONDS:
            self._shed_at = time.monotonic()
            self.ledger.shed_cache()

    def _remember(self, change: Change) -> None:
        self._ended[change.id] = change
        if len(self._ended) > _ENDED_IN_MEMORY:
            del self._ended[next(iter(self._ended))]

    @property
    def problem(self) -> str | None:
        """Why nothing can be recorded, if that is so."""
        return self.ledger.loss or self.damage

    def require_writable(self) -> None:
        self.ledger.require_writable()
        if self.damage:
            raise Refusal("ledger_damaged", self.damage)

    def append(self, events: Sequence[ev.Event]) -> None:
        """Returns once the events are durable and folded."""
        self._appends.submit(events)

    def _commit(self, events: Sequence[ev.Event]) -> None:
        self.require_writable()
        stored = self.ledger.append(events)
        try:
            for event in stored:
                self._fold(event)
        except Exception as error:
            # The state now lacks what the ledger holds, so nothing more may be decided on it.
            self.damage = (
                f"Event {event.id} is stored, but could not be read back: {error!r}. Run `bobsled ledger rebuild`."
            )
            raise
        finally:
            self.changed.notify_all()

    def retain(self, *contents: bytes) -> list[str]:
        """Keep files that are already redacted, each with one event. Returns their digests."""
        self.require_writable()
        digests = [self.ledger.files.put(data) for data in contents]
        files = [ev.FileRetained(digest=d, size=len(data)) for d, data in zip(digests, contents, strict=True)]
        # Each prompt comes with the same policy, and finding out that an event is there costs a failed insert.
        if fresh := [file for file in files if file.digest not in self._retained]:
            self.append([ev.Event(f"file.{file.digest}", ev.SYSTEM, now(), file) for file in fresh])
        self._retained.extend(digests)
        return digests

    def change(self, change_id: str) -> Change:
        return self.changes([change_id])[0]

    def changes(self, ids: Sequence[str]) -> list[Change]:
        with self.changed:
            found = {i: change for i in ids if (change := self._live.get(i) or self._ended.get(i))}
            for change in self.tables.changes([i for i in ids if i not in found]):
                found[change.id] = change
                self._remember(change)
        return [found[i] for i in ids]

    def unfinished(self) -> list[Change]:
        """The changes that are live, or still have an attempt to collect."""
        with self.changed:
            return [change for change in self._live.values() if not change.at_rest]

    def ids(self, repository_id: str | None = None) -> list[str]:
        with self.changed:
            return [i for i, owner in self._index.items() if repository_id in (None, owner)]

    def resolve(self, prefix: str) -> str:
        found = [prefix] if prefix in self._index else [i for i in self.ids() if prefix and i.startswith(prefix)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InvalidInput("ambiguous_id", f"{prefix} could be {' or '.join(found[:5])}. Give more of the id.")
        recent = self.ids()[-300:]
        near = [i for i in recent if prefix and prefix in i][-1:] or get_close_matches(prefix, recent, n=1)
        guess = "".join(f" Did you mean {i}?" for i in near)
        raise InvalidInput(
            "unknown_change", f"There is no change {prefix!r}.{guess} `bobsled status --all` lists them."
        )
