"""Work that takes too long for a page to wait for. Every page sees the same jobs."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from bobsled.client.transport import Away
from bobsled.errors import BobsledError

log = logging.getLogger(__name__)


def is_away(error: BobsledError) -> bool:
    return isinstance(error, Away) or error.code == "stopping"


@dataclass
class Job:
    running: bool = False
    result: Any = None
    """That of the last run, which stands while the next is under way."""
    problem: str | None = None
    as_of: Hashable = None


class Jobs:
    """A job's key is what it does and what it is about, such as `("audit", repo)`."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._jobs: defaultdict[Hashable, Job] = defaultdict(Job)
        self._starting = threading.Lock()

    def __getitem__(self, key: Hashable) -> Job:
        return self._jobs[key]

    def start(self, key: Hashable, work: Callable[[], object], as_of: Hashable = None) -> None:
        """Unless it is running already."""
        with self._starting:
            if (job := self[key]).running:
                return
            job.running, job.problem, job.as_of = True, None, as_of
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()

    def kept_up(self, key: Hashable, work: Callable[[], object], as_of: Hashable) -> Job:
        """Started again whenever `as_of` is not what it last ran on."""
        if self[key].as_of != as_of:
            self.start(key, work, as_of)
        return self[key]

    def _run(self, job: Job, work: Callable[[], object]) -> None:
        try:
            job.result = work()
        except BobsledError as error:
            job.result, job.problem = None, error.message
            if is_away(error):
                job.as_of = None
        except Exception:
            log.exception("A job failed.")
            job.result, job.problem = None, "The dashboard failed; its terminal has the details."
        job.running = False
        self._on_end()
