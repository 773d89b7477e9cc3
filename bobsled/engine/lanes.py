"""A worker thread for each lane that has something to do."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from bobsled.contracts.change import Change
from bobsled.ledger.room import DiskFull
from bobsled.workflow.due import Slow
from bobsled.workflow.tasks import is_a_part, task_named

log = logging.getLogger(__name__)


class Lane(NamedTuple):
    """What runs in one lane runs in order. Each of several tasks has its own; all else of a change shares one."""

    change_id: str
    task_id: str | None = None
    on_github: bool = False


def lane_of(change: Change, work: Slow) -> Lane:
    task = task_named(change.tasks, work.task_id)
    return Lane(change.id, work.task_id if task and is_a_part(change.tasks, task) else None)


class Lanes:
    """`work` is called once more for a lane that was woken while it ran."""

    def __init__(self, work: Callable[[Lane], None], stopping: threading.Event) -> None:
        self._work, self._stopping = work, stopping
        self._lock = threading.Lock()
        self._workers: dict[Lane, threading.Thread] = {}
        self._woken: set[Lane] = set()

    def wake(self, lane: Lane) -> None:
        with self._lock:
            self._woken.add(lane)
            if lane not in self._workers and not self._stopping.is_set():
                # A daemon, so that a run that hangs for good cannot keep the process alive.
                worker = threading.Thread(target=self._serve, args=(lane,), name=lane.change_id, daemon=True)
                self._workers[lane] = worker
                worker.start()

    def at_work(self) -> list[Lane]:
        with self._lock:
            return list(self._workers)

    def is_mine(self, lane: Lane) -> bool:
        """False for a worker that was abandoned: its lane has gone on without it."""
        return self._workers.get(lane) is threading.current_thread()

    def abandon(self, lane: Lane) -> None:
        with self._lock:
            del self._workers[lane]

    def join(self) -> None:
        with self._lock:
            workers = list(self._workers.values())
        for worker in workers:
            worker.join()

    def _serve(self, lane: Lane) -> None:
        # The thread lives as long as its runs do: a sandbox dies with the thread that started it.
        while self.is_mine(lane) and self._take_turn(lane):
            try:
                self._work(lane)
            except DiskFull:
                pass
            except Exception:
                log.exception("Could not record the state of %s.", lane.change_id)

    def _take_turn(self, lane: Lane) -> bool:
        """With none to take, the lane is given up in the same breath, so that no wake is lost."""
        with self._lock:
            has_turn = lane in self._woken and not self._stopping.is_set()
            self._woken.discard(lane)
            if not has_turn:
                del self._workers[lane]
            return has_turn
