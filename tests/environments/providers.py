"""Ways to put each provider in a test's reach."""

import json
import shutil
from pathlib import Path

from bobsled.contracts.environments import Environment
from bobsled.evals.conformance import run_conformance
from tests.support.clis import pinned_cli
from tests.support.programs import require
from tests.support.sites import PYTHON, Yard, write_program

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
LIMITS = {"cpu": 1, "memory_mb": 1024, "max_processes": 256}


class StandIn:
    """The simulated engine, under the names docker, podman and sbx. Put `folder` first on PATH."""

    def __init__(self, folder: Path) -> None:
        require(Path("/usr/bin/python3").exists(), "The system's python3", "sudo apt-get install python3")
        self.folder = folder
        for name in ("docker", "podman", "sbx"):
            write_program(folder / name, Path(__file__).with_name("stand_in.py").read_text(), f"{PYTHON} -IS")

    def calls(self, verb: str) -> list[list[str]]:
        lines = (self.folder / "calls").read_text().splitlines()
        return [argv for line in lines if (argv := json.loads(line)["argv"])[0] == verb]

    def fail(self, verb: str, message: str) -> None:
        (self.folder / f"fail-{verb}").write_text(message)


def with_srt(yard: Yard) -> None:
    """Only srt, and not the agent CLIs that are installed beside it."""
    for program, package in (("socat", "socat"), ("rg", "ripgrep")):
        require(shutil.which(program) is not None, program, f"sudo apt-get install {package}")
    (folder := yard.root / "srt").mkdir()
    (folder / "srt").symlink_to(pinned_cli("srt"))
    yard.path = f"{folder}:{yard.path}"


def conform(yard: Yard, environment: Environment) -> dict[str, str]:
    """The cases that did not pass: `skipped`, or why they failed."""
    results = run_conformance(environment, yard.path, yard.data_home, yard.data_home / "work/a trial, é", yard.context)
    return {r.case: r.detail if r.outcome == "failed" else r.outcome for r in results if r.outcome != "passed"}
