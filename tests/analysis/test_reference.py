"""The statistics match figures that were computed independently from public data."""

import pytest

from bobsled.analysis.comparison import compare
from bobsled.analysis.intervals import wald
from bobsled.analysis.recommendation import recommend
from bobsled.evals.importing.results import read_results
from tests.analysis.suites import frame_of, scores_of


def test_rates_and_wilson_intervals(swe, reference):
    found = {arm["pair"]: arm for arm in compare(swe)["pairs"]}
    assert found.keys() == reference["swe_bench_verified"]["pairs"].keys()
    for pair, expected in reference["swe_bench_verified"]["pairs"].items():
        arm = found[pair]
        assert (arm["n"], arm["resolved"]) == (expected["n"], expected["resolved"])
        assert [arm["ci_low"], arm["ci_high"]] == pytest.approx(expected["wilson95"])
        assert arm["mean_cost_usd"] == pytest.approx(expected["mean_known_cost_usd"])


def test_the_three_clis_do_not_differ_after_holm(swe, reference):
    rows = reference["swe_bench_verified"]["three_clis"]
    compared = compare(swe, [rows[0]["a"], rows[0]["b"], rows[1]["b"]])
    for row, expected in zip(compared["comparisons"], rows, strict=True):
        assert (row["a"], row["b"], row["diff"]) == (
            expected["a"],
            expected["b"],
            pytest.approx(expected["diff_a_minus_b"]),
        )
        assert [row["ci_low"], row["ci_high"]] == pytest.approx(expected["newcombe95"])
        assert (row["p_value"], row["p_adjusted"]) == pytest.approx((expected["mcnemar_exact_p"], expected["holm_p"]))
        assert wald(expected["only_a"], expected["only_b"], 500) == pytest.approx(expected["wald95"])
    assert "no evidence of a difference" in compared["verdict"]
    assert "more tasks would tell" in compared["verdict"]


def test_repeated_runs_are_handled_by_task(data, reference):
    scores = scores_of(read_results(data / "bc-bench-bug-fix-runs.csv", "bc")[0])
    arms = compare(scores)["pairs"]
    assert {f"{a['pair']} {a['benchmark_version']} {a['variant']}": (a["n"], a["runs"], a["rate"]) for a in arms} == {
        name: (101, 505, pytest.approx(figures["rate"]))
        for name, figures in reference["bc_bench"]["configurations"].items()
    }
    for expected in reference["bc_bench"]["same_model_comparisons"]:
        arm = f"{expected['model']} ({expected['benchmark_version']}, default)"
        (row,) = compare(scores, [f"claude-code/{arm}", f"copilot/{arm}"])["comparisons"]
        assert (row["n"], row["diff"], row["p_value"]) == pytest.approx((101, expected["diff"], expected["p"]))
        assert [row["ci_low"], row["ci_high"]] == pytest.approx(expected["t95"])


@pytest.mark.parametrize(("case", "without"), [("all_pairs", ""), ("without_claude_fable_5", "claude-fable-5")])
def test_held_out_routes(swe_rows, reference, case, without):
    advice, expected = recommend(scores_of(r for r in swe_rows if r.model != without), 0), reference["routing"][case]
    fade = next(row for row in advice["fade"] if row["miss_rate"] == 0.2)
    for name, found in {
        "best_single": advice["best_single"],
        "cascade_max3_miss0": advice["cascade"],
        "cascade_max3_miss20": fade,
        "cascade_max3_chosen_at_miss0_run_at_miss20": fade["kept"],
    }.items():
        assert (found["rate"], found["mean_cost_usd"]) == pytest.approx(
            [expected[name][k] for k in ("rate", "mean_cost_usd")]
        )
    assert len(advice["left_out"]) == 4


def test_the_chain_halves_the_bill(swe):
    advice = recommend(swe, 0)
    assert advice["recommended"] == "cascade"
    assert advice["cascade"]["mean_cost_usd"] <= 0.5 * advice["best_single"]["mean_cost_usd"]
    assert advice["cascade"]["rate"] >= advice["best_single"]["rate"] - 0.01


def test_the_native_formats_agree_with_the_table(data, swe_rows):
    native = frame_of(read_results(data / "native/openhands-index", "swe")[0]).set_index("id")
    table = frame_of(swe_rows).set_index("id").loc[native.index]
    assert len(native) == 1500
    assert list(native["cost_usd"]) == pytest.approx(list(table["cost_usd"]), nan_ok=True)
    assert list(native["repo"]) == list(table["repo"])
    arms = compare(scores_of(read_results(data / "native/bc-bench", "bc")[0]))["pairs"]
    assert {(arm["runner"], arm["n"], arm["runs"]) for arm in arms} == {
        ("claude-code", 101, 505),
        ("copilot", 101, 505),
    }
