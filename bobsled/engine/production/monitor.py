"""The live monitor. It wakes when a metric has new points or a deploy's window ends, and otherwise costs nothing."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from bobsled.contracts.bands import TIERS, Tier
from bobsled.contracts.incidents import Incident
from bobsled.engine import maintenance, remedies
from bobsled.engine.notices import about
from bobsled.engine.plant import Plant
from bobsled.engine.production import diagnosis, incidents
from bobsled.engine.production.metric_book import MetricBook
from bobsled.engine.production.proposals import propose
from bobsled.engine.scheduler import Scheduler
from bobsled.engine.store import now
from bobsled.engine.variables import Variables
from bobsled.engine.watching import HAND_OVER, Watch, watch_of
from bobsled.errors import BobsledError
from bobsled.workflow.releases import EndMonitoring

if TYPE_CHECKING:
    from bobsled.analysis.bands.evaluation import Evaluation

log = logging.getLogger(__name__)


@dataclass
class _Post:
    variables: Variables
    checking: threading.Lock = field(default_factory=threading.Lock)
    moved: set[str] = field(default_factory=set)
    """The metrics with points that no check has seen."""
    waiting: dict[str, datetime | None] = field(default_factory=dict)
    """For each metric, when a point that was dated in the future is due."""


class Monitor:
    def __init__(self, plant: Plant, book: MetricBook, scheduler: Scheduler) -> None:
        self._plant, self._book, self._scheduler = plant, book, scheduler
        self._lock = threading.Lock()
        self._posts: dict[str, _Post] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._again: dict[str, Callable[[], object]] = {}
        self._has_looked = False
        book.listeners.append(self._hear)

    def offer(self, repository_id: str, values: Mapping[str, str], *, replace: bool = False) -> None:
        """Take the variables that a person's command brought. Only with `replace` do they displace any."""
        variables = self._post(repository_id).variables
        with self._lock:
            known = variables.values
            variables.values = known | dict(values) if replace else dict(values) | known
        if variables.values != known:
            with suppress(BobsledError):
                self._keep_plain(self.watch(repository_id))

    def _keep_plain(self, watch: Watch) -> None:
        """So that a band can still respond after a restart, if it needs no secret."""
        if watch.bands:
            named, secret = watch.policy.snapshot.config_file.variable_names(), watch.policy.config.secret_names()
            variables = self._post(watch.repository.id).variables
            with self._lock:
                variables.keep(named, secret)

    def watch(self, repository_id: str) -> Watch:
        repository, values = self._plant.store.repositories[repository_id], self._post(repository_id).variables.values
        return watch_of(self._plant, self._book, repository, values)

    def keep_house(self) -> None:
        store = self._plant.store
        if store.problem:
            return
        if not self._has_looked:
            self._has_looked = True
            for repository in [r for r in list(store.repositories.values()) if r.trust]:
                self._run(f"start of {repository.id}", partial(self._check_quietly, repository.id, None))
        for repository_id, post in self._posts.copy().items():
            if due := frozenset(metric for metric, at in post.waiting.copy().items() if at and at <= now()):
                post.waiting |= dict.fromkeys(due)
                self._hear(repository_id, due)
        for change in store.unfinished():
            if maintenance.is_due(store, change):
                self._run(f"window of {change.id}", partial(self._complete, change.id))

    def wait(self, repository_id: str = "") -> None:
        """Until the checks and responses of one repository, or of all, have ended."""
        while threads := [thread for name, thread in self._threads.copy().items() if name.endswith(repository_id)]:
            threads[0].join()

    def check(
        self, repository_id: str, metrics: Collection[str] | None = None
    ) -> tuple[Watch, dict[str, "Evaluation"]]:
        """Judge the bands of these metrics, or all; record what that changes, and start the responses that are due."""
        self._plant.store.require_writable()
        with (post := self._post(repository_id)).checking:
            watch, moment, results = self.watch(repository_id), now(), {}
            incidents.close_unwatched(watch, moment)
            for name, band in watch.bands.items():
                if metrics is None or band.metric in metrics:
                    results[name] = watch.evaluate(band, moment)
                    post.waiting[band.metric] = results[name].next_point_at
                    incidents.follow(watch, name, results[name], moment)
            for incident in incidents.incidents_of(self._plant.store, repository_id):
                self._respond(watch, incident, results.get(incident.band))
            with suppress(BobsledError):
                self._keep_plain(watch)
            return watch, results

    def _post(self, repository_id: str) -> _Post:
        with self._lock:
            if repository_id not in self._posts:
                self._posts[repository_id] = _Post(Variables(self._plant.variables / f"bands.{repository_id}.json"))
            return self._posts[repository_id]

    def _hear(self, repository_id: str, metrics: frozenset[str]) -> None:
        post = self._post(repository_id)

        def check() -> None:
            with self._lock:
                moved, post.moved = post.moved, set()
            self._check_quietly(repository_id, moved)

        with self._lock:
            post.moved |= metrics
        self._run(f"bands of {repository_id}", check)

    def _check_quietly(self, repository_id: str, metrics: Collection[str] | None) -> None:
        # `bands check` and the dashboard meet the same fault, and report it.
        with suppress(BobsledError, OSError):
            self.check(repository_id, metrics)

    def _run(self, name: str, work: Callable[[], object]) -> None:
        """One thread for a name. If it is at work, it does the latest of what was asked next."""

        def run() -> None:
            while True:
                with self._lock:
                    if (step := self._again.pop(name, None)) is None or self._plant.stopping.is_set():
                        del self._threads[name]
                        return
                try:
                    step()
                except Exception:
                    log.exception("The monitor failed at the %s.", name)

        with self._lock:
            self._again[name] = work
            if name not in self._threads and not self._plant.stopping.is_set():
                thread = threading.Thread(target=run, name=name)
                thread.start()
                self._threads[name] = thread

    def _respond(self, watch: Watch, incident: Incident, result: "Evaluation | None") -> None:
        """In two lanes, so that a rollback never waits for a model."""
        is_judged = result is not None and result.band.metric == incident.metric
        due = _due(watch, incident) if is_judged else []
        unsettled = [tier for tier, said in incident.responses.items() if said.state in ("running", "uncertain")]
        if "runbook" in (*due, *unsettled):
            self._run(
                f"runbook of {incident.id} in {incident.repository_id}",
                partial(self._remedy, watch, incident.id, result),
            )
        if {"diagnose", "propose"}.intersection((*due, *unsettled)):
            self._run(
                f"diagnosis of {incident.id} in {incident.repository_id}", partial(self._explain, watch, incident.id)
            )

    def _remedy(self, watch: Watch, incident_id: str, result: "Evaluation | None") -> None:
        from bobsled.monitoring.breaches import calls_for_runbook

        incident = incidents.latest(self._plant.store, incident_id)
        if remedies.was_begun(watch, incident):
            remedies.collect(watch, incident)
        elif result and "runbook" in _due(watch, incident):
            signal_at = None if incident.closed_at else calls_for_runbook(result)
            self._try(
                watch, incident, "runbook", partial(remedies.remedy, watch, incident, signal_at, result.longest_silence)
            )

    def _explain(self, watch: Watch, incident_id: str) -> None:
        """The diagnosis comes first, since the proposal quotes it."""
        incident = incidents.latest(self._plant.store, incident_id)
        if incident.attempt and incident.attempt.ended_at is None:
            diagnosis.collect(self._plant, incident)
        due = _due(watch, incident)
        if "diagnose" in due:
            self._try(watch, incident, "diagnose", partial(diagnosis.diagnose, watch, incident))
        if "propose" in due and not self._plant.stopping.is_set():
            self._try(watch, incident, "propose", partial(propose, watch, self._scheduler, incident))

    def _try(self, watch: Watch, incident: Incident, tier: Tier, respond: Callable[[], None]) -> None:
        try:
            with self._scheduler.doing(f"incident {incident.id}"):
                respond()
        except BobsledError as error:
            note = error.message + f" {HAND_OVER}" * (error.code == "login")
            earlier = incidents.latest(self._plant.store, incident.id).responses.get(tier)
            # A signal comes and goes from point to point, and must not hide a reason that lasts.
            if earlier is None or (earlier.state == "refused" and not isinstance(error, remedies.NoSignal)):
                after = incidents.update(self._plant.store, incident.id, lambda i: i.responded(tier, "refused", note))
                if earlier is None and tier == "runbook":
                    incidents.announce(watch, after, f"did not run its runbook. {note}")

    def _complete(self, change_id: str) -> None:
        store, handle = self._plant.store, self._scheduler.handle(change_id)
        if not maintenance.is_due(store, change := handle.change):
            return
        self._check_quietly(change.repository_id, None)
        record = maintenance.maintenance_of(store, change, partial(self.watch, change.repository_id))
        with handle.lock:
            if handle.change.state != "monitoring":
                return
            handle.look_again()
            handle.note(EndMonitoring(record))
            self._scheduler.settle(handle)
        if record.outcome != "healthy":
            with suppress(BobsledError):
                said = about(change, f"was deployed, and its outcome is {record.outcome}") + f". {record.summary}"
                self.watch(change.repository_id).notify(
                    "maintenance", said, change_id=change_id, outcome=record.outcome
                )


def _due(watch: Watch, incident: Incident) -> list[Tier]:
    """Each tier that it has reached does its one thing once. What was refused is tried again while it is open."""
    band = watch.bands.get(incident.band)
    reached = band.tiers_reached(incident.strength)[1:] if band and band.metric == incident.metric else []
    # A tier that was added to the band afterwards does not wake old incidents.
    owed = reached if incident.closed_at is None else incident.rule.tiers_reached(incident.strength)
    return [
        tier
        for tier in reached
        if tier in owed
        and TIERS.index(tier) <= TIERS.index(incident.tier)
        and ((said := incident.responses.get(tier)) is None or (said.state == "refused" and not incident.closed_at))
    ]
