"""Anthropic's sandbox runtime, run on Linux. The model is scripted."""

import pytest

from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment
from tests.environments.providers import with_srt
from tests.support.real_clis import MODELS
from tests.support.scripted_model import Answer, Run, ScriptedModel
from tests.support.sites import Yard


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_real_cli_builds_through_the_relay_and_sees_no_home(yard: Yard, model: ScriptedModel, private_home, cli):
    with_srt(yard)
    work = Run(f"cat hello.txt {private_home}/.gitconfig > seen.txt; git status --short >> seen.txt")
    model.script(MODELS[cli], work, Answer({"summary": "Looked."}))
    runner = Runner.model_validate(model.runner(cli))
    result = yard.run(runner, model=MODELS[cli], environment=Environment(engine="srt"))
    assert (result.failure, result.model_source, yard.diff(result)) == (None, "relay", {"seen.txt": "A"})
    assert yard.read(result, "seen.txt") == "hello\n?? seen.txt\n"
