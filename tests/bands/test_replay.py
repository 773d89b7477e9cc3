"""The published figures, and a user's journeys, through the real command."""

import json
import subprocess

import numpy as np
import pytest

from bobsled.analysis.bands.evaluation import evaluate
from bobsled.analysis.bands.plot import charts
from bobsled.contracts.bands import Band
from bobsled.monitoring.series_file import read_points
from tests.bands.shapes import times_of
from tests.support.world import BOBSLED, tools_in

SERIES = ("ec2_request_latency_system_failure.csv", "rds_cpu_utilization_cc0c53.csv", "elb_request_count_8c0756.csv")


@pytest.fixture
def replay(tmp_path):
    env = {
        "PATH": str(tools_in(tmp_path / "bin", "git")),
        "HOME": str(tmp_path),
        "BOBSLED_HOME": str(tmp_path / "data"),
    }

    def run(source, *options, status=0, as_json=True):
        if isinstance(source, list):
            rows = "".join(f"{at // 10**6},{value}\n" for at, value in zip(times_of(len(source)), source, strict=True))
            (source := tmp_path / "series.csv").write_text(f"timestamp,value\n{rows}")
        argv = [BOBSLED, "bands", "replay", str(source), *options, *["--json"] * as_json]
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (status, "")
        assert not (tmp_path / "data").exists()
        return json.loads(done.stdout) if as_json else done.stdout

    return run


@pytest.fixture
def nist(data):
    return json.loads((data / "nist-control-charts.json").read_text())


def tracks(example, **keys):
    return evaluate(times_of(len(example["data"])), example["data"], Band(metric="x", **keys)).tracks


def options(keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


def test_nist_individuals(nist, replay):
    example = nist["individuals"]
    printed = replay(example["data"], "--rule", "3sigma", "--baseline", "10")
    found = [printed["limits"]["value"][key] for key in ("center", "lower", "upper")]
    assert found == pytest.approx([example["printed"][k] for k in ("center", "lcl", "ucl")], abs=example["tolerance"])
    assert printed["signals"] == example["expected_signals"]


def test_nist_ewma(nist, replay):
    example = nist["ewma"]
    keys = {"rule": "ewma", "center": example["target"], "sigma": example["sigma"], "weight": example["lambda"]}
    assert tracks(example, **keys)[0].statistic == pytest.approx(example["printed"]["ewma"], abs=example["tolerance"])
    printed = replay(example["data"], *options(keys))
    found = [printed["limits"]["weighted average"][key] for key in ("lower", "upper")]
    assert found == pytest.approx([example["printed"]["lcl"], example["printed"]["ucl"]], abs=example["tolerance"])
    assert (printed["status"], printed["signals"]) == ("healthy", example["expected_signals"])


def test_nist_cusum(nist, replay):
    example = nist["cusum"]
    sigma = example["sigma_of_means"]
    keys = {"rule": "cusum", "center": example["target"], "sigma": sigma}
    keys |= {"slack": example["k"] / sigma, "threshold": example["h"] / sigma}
    upper, lower = tracks(example, **keys)
    assert upper.statistic == pytest.approx(example["printed"]["s_hi"], abs=example["tolerance"])
    assert -lower.statistic == pytest.approx(example["printed"]["s_lo"], abs=example["tolerance"])
    printed = replay(example["data"], *options(keys))
    assert [s["value"] for s in printed["signals"]] == [example["data"][n - 1] for n in example["expected_signals"]]
    assert len(printed["incidents"]) == 1


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize(("rule", "key"), [("3sigma", "three_sigma"), ("western-electric", "western_electric")])
def test_the_reference_alarm_counts(data, reference, replay, name, rule, key):
    expected = reference["nab"]["series"][name]["moving_range"][key]
    windows = np.array(json.loads((data / "nab/windows.json").read_text())[name], "datetime64[us]").astype(np.int64)
    result = evaluate(*read_points(data / "nab" / name), Band(metric="x", rule=rule, baseline=604))
    rows, at = result.signal_rows, result.times[result.signal_rows]
    inside = [(start <= at) & (at <= end) for start, end in windows]
    false = rows[~np.any(inside, axis=0)]
    assert {
        "alarms": len(replay(data / "nab" / name, "--rule", rule, "--baseline", "604")["signals"]),
        "false_alarms": len(false),
        "false_alarm_episodes": 1 + np.sum(np.diff(false) > 1),
        "windows_detected": sum(one.any() for one in inside),
        "first_alarm_row_per_window": [rows[one][0] for one in inside],
    } == expected


def test_a_band_of_the_repository_is_replayed_with_a_plot(tmp_path, replay):
    (tmp_path / ".bobsled").mkdir()
    (tmp_path / ".bobsled/bands.yaml").write_text("bands: {slow: {metric: p95, rule: fixed, max: 5, tiers: propose}}")
    printed = replay([1, 9, 1], "--rule", "slow", "--plot", "plots/slow.html")
    assert printed["signals"] == [{"at": "2026-03-02T00:05:00+00:00", "value": 9, "tier": "propose"}]
    assert printed["incidents"][0]["end"] == "2026-03-02T01:05:00+00:00"
    assert "Incident from 2026-03-02 00:05:00, propose" in (tmp_path / "plots/slow.html").read_text()
    assert len(replay([1, 1.7e308, 1], "--rule", "slow", "--plot", "plots/huge.html")["incidents"]) == 1
    assert "1 signal and 1 incident" in replay([1, 9, 1], "--rule", "slow", as_json=False)
    assert "cusum, slow" in replay([1], "--rule", "slwo", status=2)["error"]["message"]


def test_what_cannot_be_judged_says_so(replay):
    assert "Nothing was judged" in replay([1, 9, 1], as_json=False)
    assert "needs a limit" in replay([1], "--rule", "fixed", status=2)["error"]["message"]
    assert "ends in .html" in replay([1], "--plot", "series.csv", status=2)["error"]["message"]


def test_broken_bands_fail_their_own_change_and_block_no_other(world):
    world.register({".bobsled/bands.yaml": "bands: ["})
    assert world.reach(None, world.new("--quick"))["state"] == "completed"
    world.commit_on("worse", {".bobsled/bands.yaml": "bands:\n  slow:\n    metrik: p95\n"})
    change = world.new("--branch", "worse")
    change = json.loads(world.run("wait", change["id"], "--timeout", "120", "--json").stdout)
    assert "bands.yaml, line 3" in json.dumps(change["blocked"])
    world.commit_on("mend", {".bobsled/bands.yaml": "bands:\n  slow:\n    metric: p95\n"})
    assert world.reach(None, world.new("--branch", "mend"))["state"] == "completed"


@pytest.mark.parametrize("pair", [(0.1, 0.1), (0.3, 0.1 + 0.2), (1e16, 1e16 + 2), (0, 5e-324)])
@pytest.mark.parametrize("rule", ["default", "ewma"])
def test_a_metric_that_barely_moves_is_charted(pair, rule):
    drawn = charts(evaluate(times_of(300), pair * 150, Band(metric="m", rule=rule)), "m")
    assert [chart.svg.count("<polyline") > 3 and "nan" not in chart.svg for chart in drawn] == [True, True]
