"""The engine as the operations see it, and how a person's command gets hold of a change."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from bobsled.engine import effects
from bobsled.engine.github.link import fetch_anew, names_needed
from bobsled.engine.handle import Handle
from bobsled.engine.plant import Plant
from bobsled.engine.production.metric_book import MetricBook
from bobsled.engine.production.metric_polling import Poller
from bobsled.engine.production.monitor import Monitor
from bobsled.engine.runbooks import collect_cut_off
from bobsled.engine.scheduler import Scheduler
from bobsled.engine.variables import Offered, ask_for
from bobsled.errors import BobsledError
from bobsled.ledger.room import DiskFull, has_room
from bobsled.project.snapshot import snapshot_at


class Engine:
    def __init__(self, home: Path) -> None:
        self.plant = Plant(home)
        self.store = self.plant.store
        self.scheduler = Scheduler(self.plant)
        self.metrics = MetricBook(self.store)
        self.poller = Poller(self.plant, self.metrics)
        self.monitor = Monitor(self.plant, self.metrics, self.scheduler)

    def start(self) -> None:
        self.store.ledger.files.clear_partials()
        self.scheduler.clear_abandoned_folders()
        effects.recover(self.store)
        collect_cut_off(self.plant)
        self.scheduler.recover()
        self.poller.start()

    def keep_house(self) -> None:
        """What is due by the clock. None of it can be recorded on a full disk, and all of it keeps."""
        if has_room(self.plant.home):
            with suppress(DiskFull):
                self._keep_house()

    def _keep_house(self) -> None:
        self.scheduler.retry_stalled()
        self.scheduler.end_waits()
        self.scheduler.expire_leases()
        self.poller.keep_house()
        self.scheduler.poll_github()
        self.store.save()
        self.metrics.keep_house()
        self.monitor.keep_house()
        self.store.shed_cache()

    def close(self) -> None:
        self.scheduler.stop()
        self.poller.close()
        self.monitor.wait()
        # Only the caches are left to write.
        with suppress(DiskFull):
            self.plant.close()

    def offer(self, repository_id: str, values: Mapping[str, str], *, replace: bool = False) -> None:
        """Give a command's variables to what runs with no command: metric sources, and bands' responses."""
        self.poller.offer(repository_id, values, replace=replace)
        self.monitor.offer(repository_id, values, replace=replace)

    @contextmanager
    def holding(self, prefix: str, env: Offered | None = None, *, replace: bool = False) -> Iterator[Handle]:
        """Lock a change, with a fresh view of its repository and the variables that it lacks taken from `env`."""
        handle = self.scheduler.handle(self.store.resolve(prefix))
        with handle.lock:
            handle.look_again()
            if env is not None and not handle.change.ended:
                fetch_anew(handle.project)
                if handle.change.outer and (trust := handle.repository.trust):
                    # The config that names the others cannot be fetched without these.
                    _take(handle, names_needed(trust.github), env, replace)
                _take(handle, _named_variables(handle), env, replace)
                # Approving a change may be what trusts a metric source.
                self.offer(handle.change.repository_id, handle.variables.values)
            yield handle


def _take(handle: Handle, names: set[str], env: Offered, replace: bool) -> None:
    values = handle.variables.values
    given = ask_for(names - (set() if replace else values.keys()), env)
    handle.variables.values = values | given if replace else given | values


def _named_variables(handle: Handle) -> set[str]:
    names: set[str] = set()
    # A policy that cannot be read names nothing here; the step that needs it reports the fault.
    with suppress(BobsledError):
        names |= handle.snapshot().config_file.variable_names()
    with suppress(BobsledError):
        if handle.change.origin == "config" and (branch := handle.branches.get(handle.change.branch)):
            names |= snapshot_at(handle.mirror, handle.mirror.fetch(branch.commit)).config_file.variable_names()
    return names
