"""What becomes of a change when a step fails: it blocks and says why, or on a full disk it waits for room."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from bobsled.contracts.names import BlockReason
from bobsled.engine.handle import Handle
from bobsled.errors import BobsledError, InvalidInput
from bobsled.git.command import GitError
from bobsled.ledger.room import DiskFull, naming_a_full_disk
from bobsled.workflow.holds import Block

log = logging.getLogger(__name__)
_REASONS: dict[str, BlockReason] = {reason: reason for reason in get_args(BlockReason)}


class Faults:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stalled: set[str] = set()

    def take_stalled(self) -> set[str]:
        """The changes whose last step found no room."""
        with self._lock:
            stalled, self._stalled = self._stalled, set()
        return stalled

    @contextmanager
    def stalling(self, handle: Handle) -> Iterator[None]:
        """Not even a block can be recorded on a full disk, so the step is tried again once there is room."""
        try:
            with naming_a_full_disk(handle.plant.home):
                yield
        except DiskFull:
            with self._lock:
                self._stalled.add(handle.id)
            raise

    @contextmanager
    def blocking(self, handle: Handle, task_id: str | None = None) -> Iterator[None]:
        """Whatever else goes wrong, the change says why and waits for a person."""
        with self.stalling(handle):
            try:
                with naming_a_full_disk(handle.plant.home):
                    yield
            except DiskFull:
                raise
            except Exception as error:
                _block(handle, error, task_id)


def _block(handle: Handle, error: Exception, task_id: str | None) -> None:
    reason, message = _explained(handle, error)
    with handle.lock:
        if not handle.change.ended:
            again = "" if f" {handle.id}" in message else f"\nThen run `bobsled resume {handle.id}`."
            handle.note(Block(reason, handle.redact(message) + again, task_id))


def _explained(handle: Handle, error: Exception) -> tuple[BlockReason, str]:
    if isinstance(error, GitError):
        # Whichever git command met it first, a repository that is gone is told of in the same words.
        try:
            handle.project.user.branches(handle.change.target)
        except GitError as cause:
            error = cause
    if isinstance(error, BobsledError):
        return "config" if isinstance(error, InvalidInput) else _REASONS.get(error.code, "environment"), error.message
    log.error("Unexpected error in %s.", handle.id, exc_info=error)
    return "internal_error", f"Bobsled failed with {type(error).__name__}; see {handle.plant.home / 'control.log'}."
