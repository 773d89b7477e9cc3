import json

import numpy as np
import pytest

from benchmarks.band_quality import score
from bobsled.analysis.bands.evaluation import evaluate, moment
from bobsled.contracts.bands import Band
from bobsled.monitoring.series_file import read_points
from tests.bands.shapes import shapes

BAND = Band(metric="latency")


@pytest.mark.parametrize("baseline", [BAND.baseline, 604])
def test_it_meets_its_goal_on_the_labelled_series(data, baseline):
    scores = [
        score(evaluate(*read_points(data / "nab" / name), BAND.but(baseline=baseline)), windows)
        for name, windows in json.loads((data / "nab/windows.json").read_text()).items()
    ]
    assert sum(one.found for one in scores) == 7
    assert sum(one.false for one in scores) <= 10
    assert max(one.open_share for one in scores) <= 0.05


@pytest.mark.parametrize(("step", "days"), [(10, 5), (60, 14), (300, 14), (3600, 60)])
def test_healthy_metrics_are_mostly_quiet(step, days):
    times, series = shapes(step, days, seed=7)
    for name, values in series.items():
        assert score(evaluate(times, values, BAND), []).open_share < 0.05, name


@pytest.mark.parametrize("step", [10, 60, 300])
@pytest.mark.parametrize(
    ("name", "factor"),
    [("steady", 1.3), ("skewed", 3), ("daily cycle", 3), ("requests", 0), ("percent good", 0.98), ("growth", 0.7)],
)
def test_a_bad_hour_is_one_incident(step, name, factor):
    times, series = shapes(step, 5, seed=7)
    values, first = series[name], (4 * 24 + 6) * 3600 // step
    values[first : first + 3600 // step] *= factor
    result = evaluate(times, values, BAND)
    (incident,) = [found for found in result.incidents() if 0 <= found.rows.start - first < 7200 // step]
    assert result.restored_at(incident) >= moment(times[first + 3600 // step])


def test_a_lasting_shift_becomes_normal_but_is_not_restored():
    times, series = shapes(300, 8, seed=7)
    series["steady"][1000:] += 100
    result = evaluate(times, series["steady"], BAND)
    (incident,) = [found for found in result.incidents() if found.rows.start >= 1000]
    assert (incident.rows.start, incident.is_open, result.restored_at(incident)) == (1000, False, None)


def test_one_outage_does_not_hide_the_next():
    times, series = shapes(300, 8, seed=7)
    for first in (1000, 1400):
        series["steady"][first : first + 60] += 100
    assert {1000, 1400} <= set(evaluate(times, series["steady"], BAND).breaches.first)


def test_a_new_metric_is_watched_after_a_short_baseline():
    values = np.random.default_rng(7).lognormal(0, 0.2, 60)
    values[40:] *= 20
    result = evaluate(np.arange(60) * 10**5, values, BAND.but(baseline=20))
    assert result.breaches.first.tolist() == [40]


def test_an_outage_that_the_rule_has_got_used_to_is_not_health_for_a_day():
    def status(hours_down):
        values = np.concatenate((100 + np.arange(4 * 1440) % 7, np.zeros(hours_down * 60)))
        return evaluate(np.arange(len(values)) * 60 * 10**6, values, Band(metric="m")).status()

    assert [status(hours) for hours in (0, 2, 6, 24, 30)] == ["healthy", "breached", "shifted", "shifted", "healthy"]
