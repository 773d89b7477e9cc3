import json
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bobsled.analysis.bands.evaluation import evaluate, moment
from bobsled.analysis.bands.plot import as_html, charts
from bobsled.analysis.bands.replay_json import replay_json
from bobsled.contracts.bands import RULES, TIERS, Band
from tests.bands.shapes import START, times_of

MINUTE = 60 * 10**6


def band(**keys):
    return Band(**{"metric": "latency"} | ({"max": 10} if keys.get("rule") == "fixed" else {}) | keys)


def run(values, step=60, **keys):
    return evaluate(times_of(len(values), step), values, band(**keys))


def minutes(when):
    return (when - moment(START)) / timedelta(minutes=1)


@settings(max_examples=150, deadline=None, database=None)
@given(
    st.sampled_from(RULES),
    st.integers(0, 2**32),
    st.sampled_from([1, 60, 900, 7200]),
    st.integers(2, 80),
    st.integers(0, 900),
)
def test_a_prefix_gives_the_same_signals_and_incidents(rule, seed, step, baseline, cut):
    rng = np.random.default_rng(seed)
    times = START + np.cumsum(rng.choice([0, 1, 1, 1, 1, 2, 30], 900)) * step * 10**6
    values = (rng.standard_t(2, 900) + np.cumsum((rng.random(900) < 0.005) * rng.normal(0, 20, 900))).round(seed % 3)
    values[rng.random(900) < 0.02] = np.nan
    watched = band(rule=rule, tiers={"diagnose": 1, "propose": 2}).but(baseline=baseline)
    whole, part = evaluate(times, values, watched), evaluate(times[:cut], values[:cut], watched)
    early = whole.signal_rows < len(part.times)
    assert part.signal_rows.tolist() == whole.signal_rows[early].tolist()
    assert part.signal_strengths.tolist() == whole.signal_strengths[early].tolist()
    finals = [incident for incident in whole.incidents() if incident.rows.start < len(part.times)]
    for so_far, final in zip(part.incidents(), finals, strict=True):
        assert so_far.start == final.start
        assert TIERS.index(so_far.tier) <= TIERS.index(final.tier)
        assert so_far.is_open or so_far == final


def test_weighted_averages_and_sums_follow_their_recurrences():
    values = np.random.default_rng(0).normal(0.3, 1, 3000)
    average, total, averages, totals = 0, 0, [], []
    for value in values:
        averages.append(average := 0.02 * value + 0.98 * average)
        totals.append(total := max(0, total + value - 0.5))
    assert run(values, rule="ewma", center=0, sigma=1, weight=0.02).tracks[0].statistic == pytest.approx(averages)
    assert run(values, rule="cusum", center=0, sigma=1).tracks[0].statistic == pytest.approx(totals)


def test_a_breach_is_one_incident_until_its_cooldown_has_passed():
    result = run([1, 11, 12, 1, 1, 11, 1, 1, 1, 11, 1], rule="fixed", cooldown_minutes=3)
    spans = [(minutes(i.start), minutes(i.end), i.signals, i.is_open) for i in result.incidents()]
    assert spans == [(1, 8, 3, False), (9, 12, 1, True)]
    assert result.incidents(1) == result.incidents()[1:]


def test_silence_does_not_close_an_incident():
    result = run([11, 11, 11], step=86400, rule="fixed")
    assert [(incident.signals, incident.is_open) for incident in result.incidents()] == [(3, True)]


def test_a_stronger_breach_reaches_a_higher_tier_within_the_days_budget():
    keys = {"rule": "fixed", "cooldown_minutes": 0, "tiers": {"diagnose": 1.5, "propose": 3}}
    result = run([11, 0, 15, 0, 15, 30, 11, 0, 30, 0, 0, 0, 30], 7200, budget={"incidents_per_day": 2}, **keys)
    assert [(i.tier, i.over_budget) for i in result.incidents()] == [
        ("log", False),
        ("diagnose", False),
        ("propose", False),
        ("log", True),
        ("propose", False),
    ]


@pytest.mark.parametrize("rule", sorted(set(RULES) - {"fixed"}))
@pytest.mark.parametrize("constant", [0, 0.1, -7.3e9])
def test_a_constant_is_healthy_and_a_slight_change_is_a_weak_breach(rule, constant):
    values = np.full(400, constant, float)
    assert run(values, rule=rule).status() == "healthy"
    values[-1] += 0.01 * (abs(constant) or 1)
    (incident,) = run(values, rule=rule).incidents()
    assert incident.strength < 1.1
    assert not run(values, rule=rule, direction="below").incidents()


def test_missing_data_is_not_health():
    steady = np.tile([1.0, 2.0], 60)
    last = moment(times_of(120, 60)[-1])
    assert run([]).status(last) == run([np.nan]).status(last) == "no_data"
    assert run(steady[:100]).status() == "learning"
    assert run(steady).status(last + timedelta(minutes=4)) == "healthy"
    assert run(steady).status(last + timedelta(minutes=6)) == "stale"
    assert run(steady).status(last - timedelta(days=1)) == "stale"
    assert run(steady, stale_minutes=10).status(last + timedelta(minutes=6)) == "healthy"
    assert run([*steady, 9]).status(last) == "breached"


def test_order_and_missing_values_change_nothing():
    rng = np.random.default_rng(1)
    times, values = times_of(500), rng.standard_t(1, 500)
    order = rng.permutation(510)
    untidy = np.append(times, times[:10])[order].astype("datetime64[us]"), np.append(values, [np.nan] * 10)[order]
    assert evaluate(*untidy, band()).incidents() == evaluate(times, values, band()).incidents() != []


@pytest.mark.parametrize("step", [0.25, 86400])
def test_the_json_says_what_the_objects_do(step):
    result = run(np.random.default_rng(2).normal(10.5, 1, 30_000), step, rule="fixed", tiers={"propose": 1.2})
    printed = json.loads(b"".join(replay_json(result)))
    assert printed["signals"] == [
        {"at": moment(result.times[row]).isoformat(), "value": result.values[row], "tier": TIERS[tier]}
        for row, tier in zip(result.signal_rows, result.signal_tiers, strict=True)
    ]
    incidents = [(i.start.isoformat(), i.end.isoformat(), i.tier) for i in result.incidents()]
    assert [(i["start"], i["end"], i["tier"]) for i in printed["incidents"]] == incidents


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("count", [1, 100, 101, 100_000])
def test_a_plot_is_small_and_keeps_a_lone_spike(rule, count):
    values = np.random.default_rng(3).normal(5, 0.1, count)
    values[-1] = 77
    result = run(values, rule=rule)
    html = as_html(result, "<script>")
    assert len(html) < 400_000
    assert "<script>" not in html
    assert "nan" not in html
    assert (": 77, strength" in html) == (count > result.band.points_to_learn)
    assert charts(result, "Later", since=result.times[-1] + MINUTE) == []
