"""What Bobsled adds to each pinned agent CLI: the same command line, run bare, against the same scripted model."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.harness import BOBSLED, CONFIG, bench, seconds
from bobsled.contracts.config import Runner
from bobsled.environments.execution import Share
from bobsled.environments.native import Native
from bobsled.runners.adapter import Stage
from bobsled.runners.registry import adapter_for
from tests.support.clis import CLIS, pinned_cli
from tests.support.real_clis import MODELS
from tests.support.scripted_model import KEY, KEY_VARIABLE, Answer, Run, ScriptedModel
from tests.support.sites import Yard
from tests.support.world import tools_in

CALLS, REPEATS = (2, 20), 3
DONE = Answer({"summary": "Done."})


class _Bare(Native):
    isolates = True
    """So that the adapter writes the command line that it does for the sandbox."""


def _bare(yard: Yard, model: ScriptedModel, cli: str) -> float:
    """With no sandbox, relay, broker, checkout or harvest. Only the CLI's own process is timed."""
    request, folder = yard.request(_runner(model, cli), model=MODELS[cli]), Path(tempfile.mkdtemp(dir=yard.root))
    (state := folder / "state").mkdir()
    execution, cache = _Bare(yard.runtime.loop, folder / "family.json"), yard.data_home / "cache"
    stage = Stage(execution, str(folder), Share("runner", state, True), cache, yard.cancel, request.prompt)
    launch = adapter_for(request, yard.secrets).launch(replace(stage, relay_url=model.url, relay_token=KEY))
    env = {"PATH": yard.path, "HOME": str(folder), **launch.env}
    run = partial(subprocess.run, input=launch.stdin.encode(), env=env, cwd=folder, check=True, capture_output=True)
    return seconds(lambda: run(launch.argv))


def _harnessed(yard: Yard, model: ScriptedModel, cli: str) -> float:
    def build() -> None:
        result = yard.run(_runner(model, cli), model=MODELS[cli])
        assert result.output, result.failure

    return seconds(build)


def _runner(model: ScriptedModel, cli: str) -> Runner:
    return Runner.model_validate(model.runner(cli))


def _scripted(way: Callable[..., float], yard: Yard, model: ScriptedModel, cli: str, calls: int) -> float:
    model.requests.clear()
    model.script(MODELS[cli], *(Run(f"echo {os.urandom(8).hex()} > {n}.txt") for n in range(calls)), DONE)
    took = way(yard, model, cli)
    assert len(model.requests) == calls + 1
    return took


def _builds(root: Path, model: ScriptedModel) -> None:
    yard = Yard(root)
    yard.secrets[KEY_VARIABLE], yard.path = KEY, str(tools_in(root / "path" / "bin"))
    print("\n| A build, simulated model | Shell calls | The CLI bare | In Bobsled | Added | Ratio |")
    print("|---|---|---|---|---|---|")
    for cli in CLIS:
        _scripted(_harnessed, yard, model, cli, 0)
        for calls in CALLS:
            rounds = [[_scripted(way, yard, model, cli, calls) for way in (_bare, _harnessed)] for _ in range(REPEATS)]
            bare, took = (statistics.median(column) * 1000 for column in zip(*rounds, strict=True))
            times = " | ".join(f"{ms:,.0f} ms" for ms in (bare, took, took - bare))
            print(f"| {cli} | {calls} | {times} | {took / bare:.2f}x |", flush=True)
    yard.runtime.close()


def _commands(model: ScriptedModel) -> None:
    """Neither a trial nor a sign-in has a size. A sign-in by key stands for one in a browser, which takes a person."""
    with bench(20) as b:
        tools_in(Path(b.env["PATH"]))
        b.env[KEY_VARIABLE] = KEY
        runners = {"codex": model.runner("codex") | {"simulated": True}, "signed": model.login_runner("codex")}
        (b.repo / ".bobsled/config.yaml").write_text(json.dumps(CONFIG | {"runners": CONFIG["runners"] | runners}))
        b.run("git", "commit", "-qam", "Use codex")
        b.bob("repo", "trust")

        def trial() -> None:
            model.script(MODELS["codex"], Run("sed -i 's/^largest=0/largest=$1/' largest.sh"), DONE)
            assert b.bob("trial", "codex", "--model", MODELS["codex"])["passed"]

        def sign_in(*argv: str) -> None:
            subprocess.run([*argv, "--with-api-key"], input=KEY.encode(), **quietly)

        quietly = {"cwd": b.repo, "env": b.env, "check": True, "capture_output": True}
        print("\n| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
        b.compare("`trial`, of the sandbox", lambda: b.bob("trial"), 1)
        b.compare("`trial codex`, simulated model", trial, 1)
        b.compare("`runners login`, codex by key", partial(sign_in, BOBSLED, "runners", "login", "signed"), REPEATS)
        b.compare("The same `codex login`, bare", partial(sign_in, pinned_cli("codex"), "login"), REPEATS)


def main() -> None:
    # The bare CLIs have no sandbox of Bobsled's, so all of this runs with a loopback of its own and no other network.
    alone = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent")
    sys.stdout.flush()
    subprocess.run([*alone, sys.executable, "-m", __name__], cwd=Path(__file__).parents[1], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as scripted:
        _builds(Path(scratch), scripted)
        _commands(scripted)
