import pytest

from bobsled.errors import InvalidInput
from bobsled.project.bands import bands_of, load_bands
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import Snapshot

HEAD = "bands:\n  latency:\n    metric: p95\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rul: ewma", "line 4, bands.latency.rul: unknown key. Did you mean `rule`"),
        ("rule: sixsigma", "line 4, bands.latency.rule"),
        ("max: 5", "line 2, .*`max` needs `rule: fixed`"),
        ("rule: fixed", "needs `min` or `max`"),
        ("rule: fixed\n    max: 5\n    direction: below", "needs `min` or `max`"),
        ("rule: fixed\n    max: 5\n    min: 6", "`min` is above `max`"),
        ("baseline: 1", "line 4, bands.latency.baseline"),
        ("tiers: {diagnose: 2, propose: 1}", "strengths may not fall"),
        ("tiers: {propose: 0.5}", "line 4, bands.latency.tiers.propose"),
        ("tiers: page", "line 4, bands.latency.tiers"),
        ("tiers: runbook", "need each other"),
        ("tiers: runbook\n    runbook: undo", "line 5, .*no runbook undo"),
        ("tiers: runbook\n    runbook: {name: rollback, arguments: [--to, '${X}']}", "line 5, .*not filled in"),
        ("rule: ewma\n  cusum:\n    metric: p95", "line 5, .*the name of a rule"),
    ],
)
def test_a_mistake_is_named_with_its_line(keys, message):
    with pytest.raises(InvalidInput, match=message):
        load_bands(f"{HEAD}    {keys}\n".encode(), runbooks=["rollback"])


def test_words_may_be_in_any_case():
    band = load_bands(f"{HEAD}    rule: EWMA\n    direction: Above\n    tiers: Propose\n".encode())["latency"]
    assert (band.rule, band.direction, band.tiers) == ("ewma", "above", {"propose": 1})


def test_a_file_with_the_other_ending_is_not_ignored():
    with pytest.raises(InvalidInput, match="would not be read"):
        bands_of(Snapshot({".bobsled/bands.yml": HEAD.encode()}, "target"))


def test_a_policy_loads_without_its_broken_bands():
    policy = load_policy(Snapshot({".bobsled/config.yaml": b"{}", ".bobsled/bands.yaml": b"bands: ["}, "target"), {})
    with pytest.raises(InvalidInput, match=r"bands\.yaml, line 1"):
        policy.require_bands()
