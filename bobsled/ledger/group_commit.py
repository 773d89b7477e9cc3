"""Writers that arrive while the disk is busy share the next write, which costs little more than one's own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Request[Item]:
    items: Sequence[Item]
    done: Future[None] = field(default_factory=Future)


class GroupCommit[Item]:
    """`write` runs under `lock`, and stores all that it is given or none. A writer may already hold that lock."""

    def __init__(self, lock: threading.Condition, write: Callable[[Sequence[Item]], None]) -> None:
        self._lock, self._write = lock, write
        self._joining = threading.Lock()
        self._waiting: list[_Request[Item]] = []

    def submit(self, items: Sequence[Item]) -> None:
        """Returns once the items are written, whichever thread wrote them."""
        own = _Request(items)
        with self._joining:
            self._waiting.append(own)
            is_first = len(self._waiting) == 1
        # The first in line writes for all. Were the others to try the lock too, they would overtake it one by one.
        if is_first or self._is_held_here():
            with self._lock:
                with self._joining:
                    group, self._waiting = self._waiting, []
                # A writer that holds the lock has read the state under it, so nothing may come in between.
                self._serve(sorted(group, key=lambda request: request is not own))
        own.done.result()

    def _is_held_here(self) -> bool:
        try:
            self._lock.notify(0)
        except RuntimeError:
            return False
        return True

    def _serve(self, group: list[_Request[Item]]) -> None:
        if not group:
            return
        try:
            self._write([item for request in group for item in request.items])
        except Exception as error:
            if len(group) == 1:
                group[0].done.set_exception(error)
            else:
                # One writer's fault is not the others'.
                for request in group:
                    self._serve([request])
        else:
            for request in group:
                request.done.set_result(None)
