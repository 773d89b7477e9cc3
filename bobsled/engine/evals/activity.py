"""The suites that are being mined or run right now."""

import threading
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from bobsled.contracts.suites import Progress
from bobsled.engine.core import Engine
from bobsled.errors import Refusal

_LOOK_SECONDS = 0.2
_lock = threading.Lock()
_activities: WeakKeyDictionary[Engine, dict[str, "Activity"]] = WeakKeyDictionary()


class Activity:
    def __init__(self, progress: Progress, stopping: threading.Event) -> None:
        self.progress = progress
        self.wait_seconds = 0.0
        """While it is paused: how long until it goes on."""
        self.cancel = threading.Event()
        self.ended = threading.Event()
        self._stopping = stopping

    def cancelled(self) -> bool:
        if self._stopping.is_set():
            self.cancel.set()
        return self.cancel.is_set()

    def finished[T](self, futures: Collection[Future[T]]) -> set[Future[T]]:
        """Those that have ended, after a wait short enough for a stop to be noticed."""
        if not self.cancelled() and not futures:
            self.cancel.wait(_LOOK_SECONDS)
        return wait(futures, _LOOK_SECONDS, FIRST_COMPLETED).done

    @contextmanager
    def threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
        """On the way out, whatever still runs is cancelled and waited for."""
        with ThreadPoolExecutor(count, thread_name_prefix="eval") as pool:
            try:
                yield pool
            except BaseException:
                self.cancel.set()
                raise


def activities(engine: Engine) -> dict[str, Activity]:
    with _lock:
        return dict(_activities.get(engine, {}))


@contextmanager
def acting(engine: Engine, progress: Progress) -> Iterator[Activity]:
    """One at a time for each suite, so that no try is paid for by two runs at once."""
    engine.store.require_writable()
    name, activity = progress.suite, Activity(progress, engine.plant.stopping)
    with _lock:
        known = _activities.setdefault(engine, {})
        if other := known.get(name):
            remedy = f"Watch it with `bobsled eval run {name} --follow`, or end it with --stop."
            raise Refusal("eval_running", f"The suite {name} is {other.progress.state} already. {remedy}")
        known[name] = activity
    try:
        with engine.scheduler.doing(f"the eval {name}"):
            yield activity
    finally:
        with _lock:
            del known[name]
        activity.ended.set()
