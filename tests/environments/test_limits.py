"""Best-effort limits. That each one holds is in the conformance suite."""

import os

from bobsled.contracts.config import Config
from bobsled.contracts.environments import Environment
from bobsled.workflow.labels import repository_controls
from tests.support.sites import Yard


def test_a_check_over_its_memory_fails_and_is_told_why(yard: Yard):
    script = """python3 -c 'import time; held = b"x" * (150 << 20); time.sleep(20)'"""
    outcome, log = yard.shell(script, environment=Environment(memory_mb=100))
    assert (outcome, "over the `memory_mb: 100`" in log) == ("failed", True)


def test_memory_that_processes_share_counts_once(yard: Yard):
    script = """python3 -c 'import os, time; held = b"x" * (60 << 20); os.fork(); os.fork(); time.sleep(0.8)'"""
    assert yard.shell(script, environment=Environment(memory_mb=150)) == ("passed", "")


def test_fewer_cores_are_only_for_the_command_that_asks(yard: Yard):
    logs = [yard.shell("nproc", environment=environment)[1] for environment in (Environment(cpu=0.5), Environment())]
    assert logs == ["1\n", f"{len(os.sched_getaffinity(0))}\n"]


def test_a_repositorys_controls_take_the_weakest_label_of_its_environments():
    def labels(**environments: Environment) -> dict[str, str]:
        controls = repository_controls(Config(environments=environments), {}, priced=True)
        return {control.name: control.label for control in controls}

    box = Environment(execution="docker", image="dev", memory_mb=512, cpu=1)
    server = Environment(execution="openhands", url="http://127.0.0.1:8000", key_file="~/key", cpu=1)
    names = ("isolation", "cpu_limit", "memory_limit", "process_limit")
    assert list(map(labels(default=box).get, names)) == ["enforced", "enforced", "enforced", None]
    assert list(map(labels(default=box, other=server).get, names)) == ["advisory", "planned", "enforced", None]
