"""A suite on a Dask cluster of two worker processes, on loopback. The agent is scripted."""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from bobsled.evals.cluster import Cluster
from bobsled.project.snapshot import Snapshot
from tests.support.history import SOLVE, journal, results, with_fixes
from tests.support.world import BOBSLED, until

pytest.importorskip("distributed", reason="Dask is an extra")


def test_a_cluster_gives_the_same_results_on_its_own_keys_with_a_worker_killed(world):
    world.config["runners"]["maker"] = world.config["runners"]["maker"] | {"credential_env": "AGENT_KEY"}
    with_fixes(world, "one", "two")
    pairs = ("--pair=maker/good", "--pair=maker/bad")

    def script(key, pause):
        solves = f'{pause}[ "${{AGENT_KEY%-*}}" = {key} ] && {SOLVE}'
        world.script(build=[{"sh": solves, "cost": 0.25}, {"asked": "bad", "sh": "echo no > src/one.sh"}])

    for suite in ("local", "remote"):
        world.bob("eval", "mine", "--suite", suite)
    script("dummy-local", "")
    world.bob("eval", "run", "local", *pairs, env={"AGENT_KEY": "dummy-local-key"})
    script("dummy-worker", "sleep 1; ")

    with ExitStack() as stack:

        def spawn(argv, stdout=subprocess.DEVNULL, **env):
            how = {"cwd": world.repo, "stdout": stdout, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(list(map(str, argv)), env=world.env | env, **how))
            stack.callback(process.kill)
            return process

        def dask(program, *options, **env):
            loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            return spawn([sys.executable, "-m", f"distributed.cli.dask_{program}", *loopback, *options], **env)

        card, homes = world.root / "scheduler.json", [world.root / f"worker-{number}" for number in (0, 1)]
        dask("scheduler", "--port", "0", "--scheduler-file", card)
        address = json.loads(until(lambda: card.exists() and card.read_text()))["address"]
        options = (address, "--nthreads", "1", "--no-nanny", "--local-directory", world.root)
        workers = [dask("worker", *options, BOBSLED_HOME=str(home), AGENT_KEY="dummy-worker-key") for home in homes]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        run = spawn([BOBSLED, "eval", "run", "remote", *pairs, "--scheduler", address, "--json"], subprocess.PIPE)

        def at_work():
            prompts = ((n, file) for n, home in enumerate(homes) for file in home.glob("work/*/agent/run/*.jsonl"))
            return [n for n, file in prompts if "session=" in file.read_text() and "Done." not in file.read_text()]

        workers[until(at_work)[0]].kill()
        ran = json.loads(run.communicate(timeout=120)[0])

    assert (ran.get("state"), ran.get("done")) == ("completed", 4), ran
    rows = results(world, "suite, model, task, resolved, checks_passed, cost_usd, prompt_digest")
    local, remote = ([row | {"suite": ""} for row in rows if row["suite"] == name] for name in ("local", "remote"))
    assert (remote, sum(row["resolved"] for row in remote)) == (local, 2)
    assert ["was lost" in row["message"] for row in journal(world, "void")] == [True]
    assert len(journal(world, "started")) == 4 + 5


@pytest.mark.timeout(60)
def test_a_paused_worker_is_passed_over_and_does_not_hold_up_a_cancel(tmp_path, monkeypatch):
    from distributed import LocalCluster, Status

    monkeypatch.setenv("BOBSLED_HOME", str(tmp_path))
    policy = SimpleNamespace(config=SimpleNamespace(secret_names=list), snapshot=Snapshot({}, "test"))
    job, cancel = SimpleNamespace(id="0" * 64), threading.Event()
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    how = {"processes": False, "memory_limit": 0, "local_directory": str(tmp_path), **loopback}
    with (
        LocalCluster(n_workers=2, **how) as local,
        closing(Cluster(local.scheduler_address, policy, {}, cancel)) as cluster,
    ):

        def pause(worker):
            worker.loop.add_callback(setattr, worker, "status", Status.paused)
            until(lambda: local.scheduler.workers[worker.address].status == Status.paused)

        first, second = local.workers.values()
        pause(first)
        assert {cluster._choose(job) for _ in range(3)} == {second.address}
        pause(second)
        cancel.set()
        assert cluster.perform(job).agent.failure.kind == "cancelled"
