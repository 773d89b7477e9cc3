"""Runs jobs on a Dask cluster. No secret is sent: a worker has its own keys, sign-ins, data folder and sandbox."""

import asyncio
import os
import secrets
import threading
import uuid
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from bobsled import __version__
from bobsled.attempts.preflight import check_environment, check_runner
from bobsled.attempts.runtime import Context, Runtime
from bobsled.client.protocol import data_home
from bobsled.contracts.attempts import Failure
from bobsled.errors import BobsledError, Refusal
from bobsled.evals.jobs import Job, Outcome, folder_of, forget, no_outcome, perform, was_begun
from bobsled.evals.place import Place
from bobsled.project.policy import Policy, load_policy
from bobsled.project.snapshot import Snapshot
from bobsled.workflow.routing import runner_of

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
_running: dict[str, threading.Event] = {}
"""On a worker: what cancels each of its jobs."""
_withdrawn: set[str] = set()
"""On a worker: the tasks that were cancelled before they began."""
_sound_at: dict[str, float] = {}
"""On a worker: its `Place.sound_at`, which outlives each job."""


@dataclass(frozen=True)
class _Settings:
    version: str
    snapshot: Snapshot
    variables: dict[str, str]
    secret_names: tuple[str, ...]


class Cluster:
    """Each job is tied to one worker. Left to itself, Dask would repeat a lost call that nobody had journalled."""

    def __init__(self, address: str, policy: Policy, variables: Mapping[str, str], cancel: threading.Event) -> None:
        names = policy.config.secret_names()
        plain = {name: value for name, value in variables.items() if name not in names and name != "PATH"}
        snapshot = Snapshot(dict(policy.snapshot.files), policy.snapshot.source)
        self._settings = _Settings(__version__, snapshot, plain, tuple(names))
        self._cancel = cancel
        self._load: Counter[str] = Counter()
        self._choosing = threading.Lock()
        self._client = _connect(address)
        self.places = sum(self._workers().values())
        if not self.places:
            self.close()
            raise Refusal("environment", f"The cluster at {address} has no workers. Start some with `dask worker`.")

    def close(self) -> None:
        self._client.close()

    def perform(self, job: Job) -> Outcome:
        try:
            worker = self._choose(job)
            try:
                return self._perform_on(worker, job)
            finally:
                with self._choosing:
                    self._load[worker] -= 1
        except Exception as error:  # Dask raises many kinds, and passes on whatever a worker raised.
            return no_outcome(Failure(kind="environment", message=f"The cluster failed: {error!r}"))

    def forget(self, job_id: str) -> None:
        with suppress(Exception):
            self._client.run(_forget, job_id, on_error="ignore")

    def _workers(self) -> dict[str, int]:
        return dict(self._client.nthreads())

    def _choose(self, job: Job) -> str:
        """One that has an earlier call to collect, or else the least busy of those that take work."""
        holds, workers = self._client.run(_holds, job.id, on_error="ignore"), self._workers()
        if not workers:
            raise ConnectionError("it has no workers left")
        # One that is short of memory, or retiring, stays on the list and starts nothing.
        awake = self._client.sync(self._client.scheduler.ncores_running)

        def rank(name: str) -> tuple[bool, bool, float]:
            return holds.get(name) is not True, name not in awake, self._load[name] / workers[name]

        with self._choosing:
            worker = min(workers, key=rank)
            self._load[worker] += 1
        return worker

    def _perform_on(self, worker: str, job: Job) -> Outcome:
        key = f"bobsled-{job.id[:12]}-{uuid.uuid4().hex[:8]}"
        future = self._client.submit(_work, job, self._settings, key, key=key, workers=[worker])
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        try:
            while worker in self._workers():
                if ended.wait(_POLL_SECONDS):
                    with suppress(TimeoutError):
                        outcome: Outcome = future.result(timeout=_CONNECT_SECONDS)
                        return outcome
                elif self._cancel.is_set():
                    began = self._client.run(_cancel, job.id, key, workers=[worker], on_error="ignore").get(worker)
                    if began is False and not future.done():
                        return no_outcome(Failure(kind="cancelled", message=f"It was cancelled on {worker}."))
            return no_outcome(Failure(kind="interrupted", message=f"The worker {worker} was lost during the call."))
        finally:
            future.cancel()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise Refusal("environment", "--scheduler needs Dask. Install Bobsled with its `dask` extra.") from None
    client: Any = distributed.Client
    try:
        return client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Refusal("environment", f"No Dask scheduler answers at {address} ({error}). Check the address.") from None


def _holds(job_id: str) -> bool:
    return was_begun(data_home(), job_id)


def _cancel(job_id: str, task: str) -> bool:
    """Whether the job is under way. If not, Dask may yet start it, and it must then stop by itself."""
    _withdrawn.add(task)
    if cancel := _running.get(job_id):
        cancel.set()
    return cancel is not None


async def _forget(job_id: str) -> None:
    # `Client.run` calls this on the worker's event loop, where a slow removal would stop its heartbeats.
    await asyncio.to_thread(_remove, job_id)


def _remove(job_id: str) -> None:
    home = data_home()
    if (folder := folder_of(home, job_id)).exists():
        # Workers on one machine share a data folder, and one of them is enough.
        with FileLock(folder.with_suffix(".lock"), timeout=0):
            forget(home, job_id)
            folder.with_suffix(".lock").unlink()


def _work(job: Job, settings: _Settings, task: str) -> Outcome:
    home, runtime = data_home(), Runtime(secrets.token_bytes(32))
    for folder in (home, home / "work"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    cancel = _running.setdefault(job.id, threading.Event())
    if task in _withdrawn:
        cancel.set()
    try:
        policy, path = _ready(job, settings), os.environ.get("PATH", os.defpath)
        # A call that outlived its control plane is waited for, and then collected.
        with FileLock(folder_of(home, job.id).with_suffix(".lock")):
            context = Context(runtime, policy.config.env, policy.secrets, cancel)
            return perform(job, Place(policy, context, home, path, _sound_at))
    except BobsledError as error:
        return no_outcome(Failure(kind="environment", message=f"A worker cannot run it: {error.message}"))
    finally:
        _running.pop(job.id, None)
        runtime.close()


def _ready(job: Job, settings: _Settings) -> Policy:
    if settings.version != __version__:
        raise Refusal("environment", f"it has Bobsled {__version__}. Install {settings.version} there.")
    own = {name: os.environ[name] for name in settings.secret_names if name in os.environ}
    policy, path = load_policy(settings.snapshot, settings.variables | own), os.environ.get("PATH", os.defpath)
    runner = runner_of(job.pair, policy.config)
    if (environment := policy.config.environment()).needs_trial:
        raise Refusal("environment", f"{environment.provider} needs a trial, and a worker has no ledger. Run locally.")
    check_environment(environment, path, policy.config.resources)
    check_runner(job.pair.runner, runner, path, data_home())
    if runner.credential_env and runner.credential_env not in policy.secrets:
        raise Refusal("login", f"{runner.credential_env} is not set there. Export it where the worker is started.")
    return policy
