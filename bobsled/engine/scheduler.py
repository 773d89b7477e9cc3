"""When a change is looked at, and how its slow steps get a place and a lease."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.engine import agents, deploying, steps, task_checks, verification
from bobsled.engine.capacity import Claim, claim_for
from bobsled.engine.faults import Faults
from bobsled.engine.github.following import follow, is_followed
from bobsled.engine.handle import Handle
from bobsled.engine.landing import queue_of
from bobsled.engine.lanes import Lane, Lanes, lane_of
from bobsled.engine.leases import Lease
from bobsled.engine.plant import Plant
from bobsled.engine.runbooks import claim_on
from bobsled.engine.shipping import waiting_for_release
from bobsled.engine.variables import changes_with_variables
from bobsled.engine.workspaces import discard, sites_in_use
from bobsled.workflow.due import RunAgent, RunDeploy, Slow, due
from bobsled.workflow.guards import release_approval
from bobsled.workflow.holds import Expire
from bobsled.workflow.tasks import task_named

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._lock = threading.Lock()
        self._handles: dict[str, Handle] = {}
        self._lanes = Lanes(self._work, plant.stopping)
        self._faults = Faults()
        self._running: dict[Lane, tuple[Handle, Lease, Claim]] = {}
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
            cut_off = any(attempt.ended_at is None for attempt in change.attempts)
            if due(change) or change.waits_for or cut_off or change.state == "monitoring":
                self.wake(change.id)
        # A change's variables go last, so those of one that is at rest say that its records may be behind.
        for change in store.changes(changes_with_variables(self._plant.variables, store.ids())):
            if change.at_rest:
                self.wake(change.id)

    def retry_stalled(self) -> None:
        for change_id in self._faults.take_stalled():
            self.wake(change_id)

    def end_waits(self) -> None:
        """Wake the changes whose runner's quota has reset."""
        store = self._plant.store
        for change in store.unfinished() if not store.problem else ():
            if steps.quota_is_back(store, change):
                self.wake(change.id)

    def poll_github(self) -> None:
        store = self._plant.store
        for change in store.unfinished() if not store.problem else ():
            if is_followed(change) and (trust := store.repositories[change.repository_id].trust):
                looked_at, _ = self.handle(change.id).followed
                if not looked_at or time.monotonic() - looked_at > trust.github.poll_seconds:
                    self._lanes.wake(Lane(change.id, on_github=True))

    def expire_leases(self) -> None:
        """Give up on runs that have gone silent, so that what they hold is free and a person hears of it."""
        with self._lock:
            running = list(self._running.items())
        for lane, (handle, lease, claim) in running:
            if lease.cancel.silence() > claim.budgets.lease_minutes * 60 and handle.lock.acquire(blocking=False):
                try:
                    if lease in handle.leases:
                        self._expire(lane, handle, lease, claim)
                finally:
                    handle.lock.release()

    def _expire(self, lane: Lane, handle: Handle, lease: Lease, claim: Claim) -> None:
        if lease.wanted(handle.change):
            handle.note(Expire(lease.attempt_id, lane.task_id, claim.budgets.lease_minutes))
        lease.expired = True
        lease.cancel.set()
        agents.end_processes(handle, lease.attempt_id)
        self._plant.capacity.release(claim)
        with self._lock:
            del self._running[lane]
        self._lanes.abandon(lane)
        self.wake(handle.id)

    def clear_abandoned_folders(self) -> None:
        """At start-up only, when nothing can be running. An agent's folder is cleared only through its change."""
        discard(self._plant, [folder.name for folder in self._plant.work.glob("check-*")])
        for change in self._plant.store.unfinished():
            discard(self._plant, {attempt.site for attempt in change.attempts} - sites_in_use(change))

    def busy(self) -> list[str]:
        """The changes with an agent or a check running."""
        changes = (lane.change_id for lane in self._lanes.at_work() if not lane.on_github)
        return [*dict.fromkeys(changes), *self._commands]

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
            handles = list(self._handles.values())
        for handle in handles:
            with handle.lock:
                for lease in handle.leases:
                    lease.cancel.set()
        self._lanes.join()

    def wake(self, change_id: str) -> None:
        self._lanes.wake(Lane(change_id))

    def settle(self, handle: Handle, own: Lane | None = None) -> Slow | None:
        """Do the quick steps now, in the caller's thread and under its lock; leave the slow ones to workers.

        Returns the one for the caller's own lane, if it is a worker.
        """
        slow: list[Slow] = []
        with self._faults.blocking(handle):
            slow = steps.advance(handle)
        with self._faults.stalling(handle):
            steps.tidy(handle)
        handle.announce()
        change = handle.change
        lanes = {lane_of(change, work): work for work in slow}
        for lane in lanes:
            if lane != own:
                self._lanes.wake(lane)
        if is_followed(change) and handle.followed[1] != change.updated_at:
            self._lanes.wake(Lane(change.id, on_github=True))
        self._wake_those_behind(change)
        if change.at_rest:
            with self._lock:
                self._handles.pop(change.id, None)
        return lanes.get(own) if own else None

    def _wake_those_behind(self, change: Change) -> None:
        store = self._plant.store
        if any(approval.seat.gate == "pr" for approval in change.approvals):
            queue = queue_of(store, change)
            if queue and change.id not in queue:
                self._lanes.wake(Lane(queue[0], on_github=change.lands_on == "github"))
        # With no band to watch, it completes in the same step.
        if any(step.trigger == "deployed" for step in change.steps[-2:]):
            for other_id in waiting_for_release(store, change.repository_id):
                self.wake(other_id)
        for other in store.unfinished() if change.landed or change.ended else ():
            if other.waits_for == change.id:
                self.wake(other.id)
            elif other.offered and other.repository_id == change.repository_id and not (other.landed or other.ended):
                self._lanes.wake(Lane(other.id, on_github=True))

    def _work(self, lane: Lane) -> None:
        handle = self.handle(lane.change_id)
        while self._lanes.is_mine(lane) and not self._plant.stopping.is_set() and self._step(handle, lane):
            pass

    def _step(self, handle: Handle, lane: Lane) -> bool:
        """Run one slow step, if one is due. Returns whether to look for another."""
        if lane.on_github:
            self.follow(handle)
            return False
        with handle.lock:
            handle.look_again()
            with self._faults.blocking(handle):
                agents.collect(handle)
            work, seen = self.settle(handle, lane), handle.change
            if work is None:
                return False
            claim = _claim(seen, work, handle.policy_or_bare().config)
        with self._plant.capacity.hold(claim) as waited, self._faults.blocking(handle, lane.task_id):
            with handle.lock:
                if waited or handle.change is not seen or isinstance(work, RunDeploy):
                    handle.look_again()
                    if self.settle(handle, lane) != work:
                        return True
                if self._plant.stopping.is_set() or (lease := _start(handle, work)) is None:
                    if handle.change.ended:
                        # Under this lock, so that nobody sees it ended before its records are committed.
                        self.settle(handle, lane)
                    return True
                handle.leases.append(lease)
                with self._lock:
                    self._running[lane] = handle, lease, claim
            self._run(handle, lane, lease)
        return True

    def follow(self, handle: Handle) -> None:
        """One look at GitHub, and what follows from it."""
        seen = handle.change
        handle.followed = time.monotonic(), seen.updated_at
        if is_followed(seen):
            with self._faults.blocking(handle):
                follow(handle, lambda: self.settle(handle))
            with handle.lock:
                if handle.change.updated_at != seen.updated_at and (handle.change.blocked or handle.change.ended):
                    self.settle(handle)

    def _run(self, handle: Handle, lane: Lane, lease: Lease) -> None:
        try:
            lease.run(lease.cancel)
        except Exception:
            if not lease.expired:
                raise
            log.exception("A run of %s failed after its lease had expired.", handle.id)
        finally:
            with handle.lock, self._lock:
                handle.leases.remove(lease)
                if not lease.expired:
                    del self._running[lane]


def _claim(change: Change, work: Slow, config: Config) -> Claim:
    if isinstance(work, RunDeploy) and (approval := release_approval(change)) and approval.terms.release:
        return claim_on(change.id, change.repository_id, approval.terms.release.invocation, config)
    task = task_named(change.tasks, work.task_id)
    return claim_for(change.id, change.repository_id, config, task.spec.environment if task else None)


def _start(handle: Handle, work: Slow) -> Lease | None:
    if isinstance(work, RunDeploy):
        return deploying.start(handle)
    if isinstance(work, RunAgent):
        return agents.start(handle, work)
    return task_checks.start(handle, work) if work.task_id else verification.start(handle, work)
