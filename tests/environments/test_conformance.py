"""Every provider, under the suite that `bobsled trial` runs."""

import os

import pytest

from bobsled.contracts.environments import Environment
from bobsled.environments.providers import require_available
from bobsled.evals import conformance
from tests.environments.providers import LIMITS, StandIn, conform, with_srt
from tests.support.sites import NATIVE, Yard


def skipped(*cases: str) -> dict[str, str]:
    return dict.fromkeys(cases, "skipped")


def test_bubblewrap(yard: Yard):
    assert conform(yard, Environment(**LIMITS)) == {}


def test_native(yard: Yard):
    assert conform(yard, NATIVE.but(**LIMITS)) == skipped("files", "network", "fixed_port")


def test_srt(yard: Yard):
    with_srt(yard)
    assert conform(yard, Environment(engine="srt", **LIMITS)) == skipped("network", "fixed_port")


@pytest.mark.parametrize("execution", ["docker", "sbx"])
def test_the_bridge_to_a_simulated_engine(yard: Yard, engine: StandIn, execution):
    unset = skipped("cpu_limit", "memory_limit", "process_limit")
    assert conform(yard, Environment(execution=execution, image="dev")) == unset
    assert not list(engine.folder.glob("bobsled-*"))


def test_an_engine_that_confines_nothing_fails(yard: Yard, engine: StandIn, monkeypatch):
    program = engine.folder / "docker"
    lax = program.read_text().replace('"--unshare-all"', '"--unshare-pid"').replace('"--ro-bind" if ro else ', "")
    program.write_text(lax)
    monkeypatch.setattr(conformance, "CASES", {name: conformance.CASES[name] for name in ("files", "network")})
    failures = conform(yard, Environment(execution="docker", image="dev"))
    assert "False True True True" in failures["files"]
    assert "a port of the host answers" in failures["network"]


@pytest.mark.skipif("BOBSLED_TEST_IMAGE" not in os.environ, reason="needs a real engine: make test-engine")
@pytest.mark.timeout(1800)
def test_a_real_engine(yard: Yard, monkeypatch):
    name, image = os.environ.get("BOBSLED_TEST_ENGINE", "docker"), os.environ["BOBSLED_TEST_IMAGE"]
    settings = {"execution": "sbx"} if name == "sbx" else {"execution": "docker", "engine": name}
    # The engine's client keeps its settings and images in the real home.
    monkeypatch.undo()
    environment = Environment(image=image, **settings, **LIMITS)
    require_available(environment, yard.path)
    assert conform(yard, environment) == (skipped("process_limit") if name == "sbx" else {})
