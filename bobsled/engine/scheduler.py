"""One worker thread for each change that has something to do, and recovery after a restart."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast, get_args

from bobsled.contracts.names import BlockReason
from bobsled.engine import agents, steps, verification
from bobsled.engine.capacity import claim_for
from bobsled.engine.handle import Handle
from bobsled.engine.landing import queue_of
from bobsled.engine.plant import Plant
from bobsled.engine.workspaces import discard, sites_in_use
from bobsled.errors import BobsledError
from bobsled.workflow.due import RunAgent, RunChecks, due
from bobsled.workflow.holds import Block

log = logging.getLogger(__name__)
_REASONS: dict[str, BlockReason] = {reason: reason for reason in cast(tuple[BlockReason, ...], get_args(BlockReason))}


class Scheduler:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._lock = threading.Lock()
        self._handles: dict[str, Handle] = {}
        self._workers: dict[str, threading.Thread] = {}
        self._woken: set[str] = set()
        self._commands: list[str] = []

    def handle(self, change_id: str) -> Handle:
        with self._lock:
            if handle := self._handles.get(change_id):
                return handle
            handle = Handle(self._plant, change_id)
            if not handle.change.at_rest:
                self._handles[change_id] = handle
            return handle

    def recover(self) -> None:
        """Pick up where the last control plane stopped. Changes that wait for a person are left alone."""
        store = self._plant.store
        if store.problem:
            return
        for change in store.unfinished():
            if due(change) or any(attempt.ended_at is None for attempt in change.attempts):
                self.wake(change.id)

    def end_waits(self) -> None:
        """Wake the changes whose runner's quota has reset."""
        store = self._plant.store
        for change in store.unfinished() if not store.problem else ():
            if steps.quota_is_back(store, change):
                self.wake(change.id)

    def clear_abandoned_folders(self) -> None:
        """At start-up only, when nothing can be running. An agent's folder is cleared only through its change."""
        discard(self._plant, [folder.name for folder in self._plant.work.glob("check-*")])
        for change in self._plant.store.unfinished():
            discard(self._plant, {attempt.site for attempt in change.attempts} - sites_in_use(change))

    def busy(self) -> list[str]:
        """The changes with an agent or a check running."""
        with self._lock:
            return [*self._workers, *self._commands]

    @contextmanager
    def doing(self, command: str) -> Iterator[None]:
        """Count as busy while a command that belongs to no change runs something."""
        self._commands.append(command)
        try:
            yield
        finally:
            self._commands.remove(command)

    def stop(self) -> None:
        """End what is running. Agents' edits are saved, and their changes block as interrupted."""
        self._plant.stopping.set()
        with self._plant.store.changed:
            self._plant.store.changed.notify_all()
        with self._lock:
            handles, workers = list(self._handles.values()), list(self._workers.values())
        for handle in handles:
            with handle.lock:
                if handle.lease:
                    handle.lease.cancel.set()
        for worker in workers:
            worker.join()

    def wake(self, change_id: str) -> None:
        with self._lock:
            self._woken.add(change_id)
            if change_id not in self._workers and not self._plant.stopping.is_set():
                self._workers[change_id] = threading.Thread(target=self._work, args=(change_id,), name=change_id)
                self._workers[change_id].start()

    def settle(self, handle: Handle) -> None:
        """Do the quick steps now, in the caller's thread and under its lock; leave the slow ones to a worker."""
        if self._advance(handle) and handle.lease is None:
            self.wake(handle.id)

    def _advance(self, handle: Handle) -> RunAgent | RunChecks | None:
        work = None
        with self._blocking_on_error(handle):
            work = steps.advance(handle)
        steps.tidy(handle)
        handle.announce()
        change = handle.change
        if any(approval.seat.gate == "pr" for approval in change.approvals):
            queue = queue_of(self._plant.store, change)
            if queue and change.id not in queue:
                self.wake(queue[0])
        if change.at_rest:
            with self._lock:
                self._handles.pop(change.id, None)
        return work

    def _work(self, change_id: str) -> None:
        # The thread lives as long as its runs do: a sandbox dies with the thread that started it.
        handle = self.handle(change_id)
        while True:
            with self._lock:
                if change_id not in self._woken or self._plant.stopping.is_set():
                    self._woken.discard(change_id)
                    del self._workers[change_id]
                    return
                self._woken.remove(change_id)
            try:
                while not self._plant.stopping.is_set() and self._step(handle):
                    pass
            except Exception:
                log.exception("Could not record the state of %s.", change_id)

    def _step(self, handle: Handle) -> bool:
        """Run one slow step, if one is due. Returns whether to look for another."""
        with handle.lock:
            handle.look_again()
            with self._blocking_on_error(handle):
                agents.collect(handle)
            work, seen = self._advance(handle), handle.change
            if work is None:
                return False
            claim = claim_for(handle.id, seen.repository_id, handle.policy_or_bare().config)
        with self._plant.capacity.hold(claim) as waited, self._blocking_on_error(handle):
            try:
                with handle.lock:
                    if waited or handle.change is not seen:
                        handle.look_again()
                        work = self._advance(handle)
                    run = None if self._plant.stopping.is_set() else _start(handle, work)
                if run:
                    run()
            finally:
                handle.lease = None
        return True

    @contextmanager
    def _blocking_on_error(self, handle: Handle) -> Iterator[None]:
        """Whatever goes wrong, the change says why and waits for a person."""
        try:
            yield
        except Exception as error:
            if isinstance(error, BobsledError):
                reason = "config" if error.exit_status == 2 else _REASONS.get(error.code, "environment")
                message = error.message
            else:
                log.exception("Unexpected error in %s.", handle.id)
                reason = "internal_error"
                message = f"Bobsled failed with {type(error).__name__}; see {self._plant.home / 'control.log'}."
            with handle.lock:
                if handle.change.ended:
                    return
                again = "" if f" {handle.id}" in message else f"\nThen run `bobsled resume {handle.id}`."
                handle.note(Block(reason, self._plant.redactor(handle.policy_or_bare()).text(message) + again))


def _start(handle: Handle, work: RunAgent | RunChecks | None) -> Callable[[], None] | None:
    if isinstance(work, RunAgent):
        return agents.start(handle, work)
    return verification.start(handle, work) if work else None
