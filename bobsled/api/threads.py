"""A thread for each request. A pool's threads creep up to its limit and never end, and waiting clients can fill it."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


class ThreadForEach(Executor):
    def __init__(self) -> None:
        self._running: set[threading.Thread] = set()

    def submit[Result](self, work: Callable[..., Result], /, *given: Any, **named: Any) -> Future[Result]:
        future = Future[Result]()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*given, **named))
            except BaseException as error:
                future.set_exception(error)
            finally:
                self._running.remove(thread)

        self._running.add(thread := threading.Thread(target=run, name="request"))
        thread.start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for thread in self._running.copy() if wait else ():
            thread.join()
