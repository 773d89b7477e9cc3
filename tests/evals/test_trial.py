import pytest

from bobsled.contracts.config import Price
from bobsled.contracts.environments import Environment
from bobsled.environments.providers import trial_settings
from bobsled.evals.trial import run_trial
from tests.support.sites import Yard

_FIX = """sh("sed -i 's/largest=0/largest=$1/' largest.sh")"""
_REPORT = "done(resolved_model='served', usage={'input_tokens': 1000, 'output_tokens': 0})"


@pytest.mark.parametrize(
    ("work", "passed", "said"),
    [
        (_FIX, True, "check passed"),
        ("sh('echo echo -2 > largest.sh')", False, "for 3 11 7 it prints -2, not 11"),
        ("pass", False, "changed nothing"),
        ("sys.exit('broken')", False, "broken"),
    ],
)
def test_only_work_that_passes_the_check_passes(yard: Yard, work: str, passed: bool, said: str):
    runner, prices = yard.script(f"{work}; {_REPORT}").but(simulated=True), {"served": Price(input=5, output=5)}
    place = (yard.path, yard.data_home, yard.data_home / "work/trial")
    trial, transcript = run_trial("own", runner, "asked", "isolated", Environment(), prices, *place, yard.context)
    assert (trial.passed, trial.simulated) == (passed, True)
    assert said in trial.detail
    assert b"Starting own with asked." in transcript
    if passed:
        assert (trial.resolved_models, trial.cost_usd, trial.cost_estimated) == (("served",), 0.005, True)


def test_a_pass_vouches_for_the_settings_that_it_depends_on_and_one_machine(monkeypatch):
    tried = Environment(execution="docker", image="dev")
    passed = trial_settings(tried)
    assert trial_settings(tried.but(allow_hosts=("example.com",), workspace="clone", engine="docker")) == passed
    for change in ({"image": "other"}, {"engine": "podman"}, {"memory_mb": 512}):
        assert trial_settings(tried.but(**change)) != passed
    monkeypatch.setattr("platform.node", lambda: "another-machine")
    assert trial_settings(tried) != passed
