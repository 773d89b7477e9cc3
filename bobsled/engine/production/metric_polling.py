"""Polls each repository's trusted metric sources by the clock, each poll on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from bobsled.attempts.site import remove_site
from bobsled.contracts.base import digest
from bobsled.contracts.repository import Repository
from bobsled.contracts.views import Row
from bobsled.engine.availability import require_trialled
from bobsled.engine.plant import Plant
from bobsled.engine.production.metric_book import MetricBook
from bobsled.engine.production.metric_plan import Plan, Target, keep_plain, plan_for, target_now
from bobsled.engine.store import now
from bobsled.engine.variables import Offered, Variables, ask_for
from bobsled.errors import BobsledError, InvalidInput
from bobsled.monitoring import prometheus
from bobsled.monitoring.command_source import CommandSource

log = logging.getLogger(__name__)
_RETRY_SECONDS = 10


@dataclass
class _Source:
    command: CommandSource = field(default_factory=CommandSource)
    running: threading.Lock = field(default_factory=threading.Lock)
    due: float = 0
    polled_at: datetime | None = None
    value: float | None = None
    problem: str | None = None
    failures: int = 0


@dataclass
class _Watch:
    variables: Variables
    sources: dict[str, _Source] = field(default_factory=dict)
    due: float = 0
    trust: str | None = None
    """The digest of the trusted sources. When it moves, all are polled at once."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Poller:
    def __init__(self, plant: Plant, book: MetricBook) -> None:
        self._plant, self._book = plant, book
        self._watches: dict[str, _Watch] = {}
        self._threads: set[threading.Thread] = set()
        self._lock = threading.Lock()

    def start(self) -> None:
        for folder in self._plant.work.glob("metric-*"):
            remove_site(folder)

    def close(self) -> None:
        """Call it once the plant is stopping."""
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            thread.join()

    def offer(self, repository_id: str, values: Mapping[str, str], *, replace: bool = False) -> None:
        """Take the variables that a person's command brought. Only with `replace` do they displace any."""
        watch = self._watch(repository_id)
        with watch.lock:
            known = watch.variables.values
            if (merged := known | dict(values) if replace else dict(values) | known) != known:
                watch.variables.values, watch.due = merged, 0
                for source in list(watch.sources.values()):
                    source.due = 0 if source.problem else source.due

    def keep_house(self) -> None:
        store = self._plant.store
        for repository in list(store.repositories.values()) if not store.problem else ():
            if repository.trust and "metrics" in repository.trust.values:
                watch = self._watch(repository.id)
                if watch.trust != repository.trust.values["metrics"]:
                    watch.trust, watch.due = repository.trust.values["metrics"], 0
                    for source in list(watch.sources.values()):
                        source.due = 0
                if time.monotonic() >= watch.due:
                    watch.due = float("inf")
                    self._spawn(self._start_what_is_due, repository, watch)

    def poll_now(self, repository: Repository, names: Collection[str], env: Offered) -> list[Row]:
        """Poll these sources, or all, with the caller's variables, which later polls then use."""
        self._plant.store.require_writable()
        watch, target = self._watch(repository.id), target_now(self._plant, repository)
        known = target.source_names
        if (unknown := [name for name in names if name not in known]) or not known:
            which = f"There is no source named {unknown[0]}" if unknown else "There are no sources"
            there = f"The sources are: {', '.join(known)}." if known else "Add one under `metrics`, and commit it."
            raise InvalidInput("invalid_input", f"{which} in the config of the target. {there}")
        given = ask_for(target.config_file.variable_names(), env)
        # Values that are not the trusted ones are refused here, before they can displace those that are.
        plan_for(target, watch.variables.values | given)
        self.offer(repository.id, given, replace=True)
        watch.trust = repository.trust.values.get("metrics") if repository.trust else None
        plan = self._plan(target, watch)
        polls = [self._spawn(self._poll, plan, name, self._due_again(watch, plan, name)) for name in names or known]
        for poll in filter(None, polls):
            poll.join()
        return [row for row in self.status(repository) if row["name"] in (names or known)]

    def status(self, repository: Repository) -> list[Row]:
        """Each source that the target names. Raises if the config cannot be read at all."""
        watch, target = self._watch(repository.id), target_now(self._plant, repository)
        rows = []
        for name in target.source_names:
            source = watch.sources.get(name) or _Source()
            row: Row = {"name": name, "kind": None, "every_seconds": None, "problem": source.problem}
            state = "failing" if source.problem else "ok" if source.polled_at else "waiting"
            try:
                plan = plan_for(target, watch.variables.values)
                row |= {"kind": plan.sources[name].kind, "every_seconds": plan.sources[name].every_seconds}
                plan.credentials(name)
            except BobsledError as error:
                state, row["problem"] = "untrusted" if error.code == "untrusted" else "failing", error.message
            polled = {"polled_at": source.polled_at and source.polled_at.isoformat(), "failures": source.failures}
            rows.append(row | polled | {"state": state, "value": source.value if state == "ok" else None})
        return rows

    def _watch(self, repository_id: str) -> _Watch:
        with self._lock:
            if repository_id not in self._watches:
                self._watches[repository_id] = _Watch(
                    Variables(self._plant.variables / f"metrics.{repository_id}.json")
                )
            return self._watches[repository_id]

    def _plan(self, target: Target, watch: _Watch) -> Plan:
        with watch.lock:
            plan = plan_for(target, watch.variables.values)
            keep_plain(plan, watch.variables)
        return plan

    def _start_what_is_due(self, repository: Repository, watch: _Watch) -> None:
        next_look = time.monotonic() + _RETRY_SECONDS
        try:
            plan = self._plan(target_now(self._plant, repository), watch)
            # One that lacks a variable stays due, and `offer` has it looked at again.
            ready = {name: watch.sources.setdefault(name, _Source()) for name in plan.sources if not plan.lacks(name)}
            for name, source in ready.items():
                if time.monotonic() >= source.due and not self._due_again(watch, plan, name).running.locked():
                    self._spawn(self._poll, plan, name, source)
            next_look = min((source.due for source in ready.values()), default=next_look)
        except (BobsledError, OSError):
            pass  # `status` meets the same fault, and reports it.
        finally:
            watch.due = min(watch.due, next_look)

    def _due_again(self, watch: _Watch, plan: Plan, name: str) -> _Source:
        source, every, moment = (
            watch.sources.setdefault(name, _Source()),
            plan.sources[name].every_seconds,
            time.monotonic(),
        )
        # Counted from when it was due, so that the clock's coarse ticks do not stretch the period.
        source.due = source.due + every if 0 <= moment - source.due < every and source.polled_at else moment + every
        return source

    def _poll(self, plan: Plan, name: str, source: _Source) -> None:
        with source.running:
            at, value, problem = now(), None, None
            try:
                measured = self._measure(plan, name, source)
                self._book.add(plan.target.repository.id, name, at, measured)
                value = measured
            except (BobsledError, OSError) as error:
                problem = self._plant.redactor(plan.policy).text(str(error))
            except Exception as error:
                log.exception("Polling %s failed.", name)
                problem = f"Bobsled failed with {type(error).__name__}; see {self._plant.home / 'control.log'}."
            source.value, source.problem, source.polled_at = value, problem, at
            source.failures = source.failures + 1 if problem else 0

    def _measure(self, plan: Plan, name: str, source: _Source) -> float:
        plant, settings, credentials = self._plant, plan.sources[name], plan.credentials(name)
        if settings.prometheus:
            return prometheus.measure(settings, [credentials[key] for key in settings.credential_env], plant.stopping)
        require_trialled(plant.store, plan.policy)
        site = plan.site(plant, name, f"metric-{digest([plan.target.repository.id, name])[:12]}")
        context = replace(plant.context(plan.policy, plant.stopping), env=credentials)
        return source.command.measure(settings, site, context)

    def _spawn[*Given](self, work: Callable[[*Given], None], *arguments: *Given) -> threading.Thread | None:
        with self._lock:
            if self._plant.stopping.is_set():
                return None
            thread = threading.Thread(target=work, args=arguments, name="metrics")
            self._threads = {other for other in self._threads if other.is_alive()} | {thread}
            thread.start()
            return thread
