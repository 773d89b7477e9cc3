"""What may and may not be concluded from a suite."""

from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from bobsled.analysis import charts, report, tables
from bobsled.analysis.comparison import compare
from bobsled.analysis.paired import paired
from bobsled.analysis.recommendation import recommend
from bobsled.errors import InvalidInput
from bobsled.project.config_file import ConfigFile
from tests.analysis.suites import runs, scores_of

CHEAP, DEAR = runs("codex/mini", "1100" * 15, cost_usd=0.1), runs("codex/big", "1110" * 15, cost_usd=1.0)


@pytest.mark.parametrize("n", [1, 10, 30, 50, 75, 100, 150, 300])
@pytest.mark.parametrize("score", [1, 0.5])
def test_a_loss_of_five_points_is_seldom_ruled_out_wrongly(n, score):
    """The worst case: the candidate never wins a task, and loses one in twenty."""
    wrong = 0
    for losses in range(n // 10 + 1):
        incumbent = {str(task): 1 if task < losses else score * (task % 2) for task in range(n)}
        candidate = incumbent | {str(task): 0 for task in range(losses)}
        wrong += stats.binom.pmf(losses, n, 0.05) * (paired(candidate, incumbent).ci_low >= -0.05)
    assert wrong <= 0.025


def test_only_shared_tasks_are_compared():
    assert paired({"a": 1}, {"b": 1}) is None
    found = paired({"a": 1, "b": 1, "c": 0}, {"a": 0, "b": 1, "d": 0})
    assert (found.n, found.diff, found.p_value) == (2, 0.5, 1)


def test_repeats_add_no_certainty():
    once, five_times = (compare(scores_of(CHEAP * times, DEAR * times)) for times in (1, 5))
    assert once["comparisons"] == five_times["comparisons"]
    assert [(arm["n"], arm["ci_low"]) for arm in once["pairs"]] == [(a["n"], a["ci_low"]) for a in five_times["pairs"]]


@pytest.mark.parametrize("condition", ["variant", "benchmark_version", "prompt", "prompt_digest"])
def test_conditions_are_never_pooled(condition):
    arms = compare(scores_of(runs("a/m", "11", **{condition: "x"}), runs("a/m", "00", **{condition: "y"})))["pairs"]
    assert [arm["rate"] for arm in arms] == [1, 0]
    assert arms[0]["label"] != arms[1]["label"]


def test_simulated_results_decide_nothing_beside_live_ones():
    scores = scores_of(DEAR, runs("codex/big", "1" * 60, cost_usd=0.0, simulated=True))
    compared, advice = compare(scores), recommend(scores, 0)
    assert [(arm["label"], arm["rate"]) for arm in compared["pairs"]] == [
        ("codex/big", 0.75),
        ("codex/big [simulated]", 1),
    ]
    assert (compared["comparisons"], advice["best_single"]["rate"], advice["simulated"]) == ([], 0.75, False)
    only = scores_of(runs("a/m", "1" * 40, cost_usd=1.0, simulated=True))
    assert compare(only)["verdict"].startswith("Simulated")
    assert "simulated" in recommend(only)["config"]


def test_the_frontier_has_neither_the_beaten_nor_the_unpriced():
    scores = scores_of(CHEAP, DEAR, runs("a/beaten", "1100" * 15, cost_usd=2.0), runs("a/unpriced", "1" * 60))
    arms = {arm["model"]: arm for arm in compare(scores)["pairs"]}
    assert {name for name, arm in arms.items() if arm["on_frontier"]} == {"mini", "big"}
    assert arms["mini"]["cost_per_solved_usd"] == pytest.approx(0.2)
    assert [arm["model"] for arm in recommend(scores)["left_out"]] == ["unpriced"]


def test_a_reviewer_has_recall_and_false_alarms_and_no_chain():
    role = {"role": "routine_review", "cost_usd": 0.1}
    scores = scores_of(
        runs("a/m", "1110" * 5, has_bug=True, **role), runs("a/m", " " * 20 + "10" * 5, has_bug=False, **role)
    )
    (arm,) = compare(scores)["pairs"]
    assert [(arm[key]["n"], arm[key]["rate"]) for key in ("recall", "false_alarms")] == [(20, 0.75), (10, 0.5)]
    assert recommend(scores)["config"] == "routes:\n  routine_review:\n    runner: a\n    model: m\n"


def test_a_chain_is_recommended_as_config_until_the_checks_miss_too_much():
    advice = recommend(scores_of(CHEAP, DEAR), 0)
    assert (advice["cascade"]["rate"], advice["cascade"]["mean_cost_usd"]) == pytest.approx((0.75, 0.6))
    route = ConfigFile(advice["config"].encode()).load({}).routes["build"]
    assert list(map(str, route.pairs)) == advice["cascade"]["steps"] == ["codex/mini", "codex/big"]
    cautious = recommend(scores_of(CHEAP, DEAR))
    assert (cautious["miss_rate_source"], cautious["cascade"]["steps"]) == ("assumed", ["codex/big"])


def test_the_miss_rate_is_measured_from_hidden_tests():
    checked = [run.but(checks_passed=run.resolved or int(run.task[1:]) < 12) for run in CHEAP]
    advice = recommend(scores_of(checked, DEAR))
    assert (advice["miss_rate_source"], advice["miss_rate"]) == ("measured", pytest.approx(6 / 30))


def test_luck_in_training_is_not_reported_as_skill():
    specialists = [runs(f"a/m{fold}", ("0" * fold + "1").ljust(5, "0") * 8, cost_usd=1.0) for fold in range(5)]
    assert recommend(scores_of(*specialists), 0)["best_single"]["rate"] == 0


@pytest.mark.parametrize("tasks", [1, 2, 29])
def test_too_few_tasks_give_no_route(tasks):
    scores = scores_of(CHEAP[:tasks], DEAR[:tasks])
    advice = recommend(scores, 0)
    assert (advice["too_few_tasks"], advice["config"]) == (True, "")
    assert "Too few tasks" in report.as_html("s", compare(scores), advice)


def test_an_unknown_pair_is_named_with_the_known_ones():
    with pytest.raises(InvalidInput, match=r"codex/bug.*codex/big, codex/mini"):
        compare(scores_of(CHEAP, DEAR), ["codex/bug"])


BAD = runs("codex/bad", "10000" * 12, cost_usd=2.0)
GOOD = "0111111111" * 6


@pytest.mark.parametrize(
    ("good", "reason"),
    [
        (runs("codex/good", GOOD[:56], cost_usd=0.1), "it ran 56 of 60 tasks"),
        (runs("codex/good", GOOD), "its cost is known on 0 of 60 tasks"),
    ],
)
def test_no_route_is_given_when_a_far_better_pair_lacks_results_or_costs(good, reason):
    scores = scores_of(good, BAD)
    advice = recommend(scores)
    assert (advice["recommended"], advice["config"]) == (None, "")
    assert "codex/good" in advice["verdict"]
    assert reason in advice["verdict"]
    assert "No route is recommended" in report.as_html("s", compare(scores), advice)


@pytest.mark.parametrize(
    ("good", "objections"),
    [(runs("codex/good", GOOD, cost_usd=0.1), {"codex/good": "same family"}), (runs("codex/good", "11"), {})],
)
def test_a_higher_rate_that_is_barred_or_unproven_is_only_named(good, objections):
    advice = recommend(scores_of(good, BAD), objections=objections)
    assert "model: bad" in advice["config"]
    assert "with a higher rate: codex/good" in advice["verdict"]
    assert "best single pair" not in advice["verdict"]


def test_a_named_pair_has_its_own_rate_when_the_folds_disagree():
    specialists = [runs(f"a/m{fold}", ("0" * fold + "1").ljust(5, "0") * 8, cost_usd=1.0) for fold in range(5)]
    advice = recommend(scores_of(*specialists), 0)
    assert "On all 40 tasks it resolves 20.0%" in advice["verdict"]
    assert "picking the best single pair resolves 0.0%" in advice["verdict"]
    assert tables.routes(advice).rows[0][-1] == "20.0% at $1.00 a task"


def test_a_named_chain_has_its_own_rate_when_the_folds_disagree():
    rivals = (
        runs("a/x", "1110" * 14 + "1100", cost_usd=1.0),
        runs("a/y", "1110" * 14 + "1010", cost_usd=1.0),
    )
    advice = recommend(scores_of(CHEAP, *rivals), 0)
    assert advice["best_single"]["rate"] == pytest.approx(43 / 60)
    assert "it resolves 73.3% at $0.60 a task, and a/x alone 73.3% at $1.00 a task" in advice["verdict"]
    assert "picking the best single pair (71.7%" in advice["verdict"]


def test_no_difference_is_claimed_beside_an_interval_that_spans_zero():
    ahead = runs("a/ahead", "1111") * 3 + runs("a/ahead", "1000") + runs("a/ahead", "0000")
    compared = compare(scores_of(ahead, runs("a/behind", "1111") + runs("a/behind", "0000") * 4))
    (row,) = compared["comparisons"]
    assert (row["p_adjusted"] < 0.05, row["ci_low"] < 0, row["significant"]) == (True, True, False)
    assert "no evidence of a difference" in compared["verdict"]


@pytest.mark.parametrize("outcomes", [GOOD, "10000" * 12])
def test_a_pair_that_was_tried_once_does_not_take_over(outcomes):
    compared = compare(scores_of(runs("a/best", outcomes), runs("a/worst", "0" * 60), runs("a/once", "1")))
    assert compared["leader"] == "a/best"
    assert "The nearest is a/worst" in compared["verdict"]
    assert compared["verdict"].endswith("too few tasks to judge: a/once.")


def test_a_chain_stays_within_one_benchmark_version():
    advice = recommend(scores_of([run.but(benchmark_version="1") for run in CHEAP], DEAR), 0)
    assert advice["cascade"]["steps"] == ["codex/big"]
    assert any("versions differ" in note for note in advice["notes"])


def test_variants_and_estimated_costs_are_disclosed():
    advice = recommend(scores_of(CHEAP, [run.but(variant="mcp", cost_estimated=True) for run in DEAR]), 0)
    assert "# codex/big was measured as the variant mcp.\n" in advice["config"]
    assert "~$0.60" in advice["verdict"]
    assert tables.routes(advice).frame()["per task"].tolist() == ["~$1.00", "~$0.60"]
    assert any("marked ~" in note for note in advice["notes"])


def test_a_runner_that_the_repository_lacks_is_noted():
    scores = scores_of(runs("gemini-cli/pro", GOOD, cost_usd=1.0))
    assert "no built-in runner named gemini-cli" in recommend(scores)["notes"][0]
    assert "This repository has no runner named gemini-cli" in recommend(scores, 0, {}, ["gemini"])["notes"][0]
    assert recommend(scores, 0, {}, ["gemini-cli"])["unknown_runners"] == []


def test_without_costs_the_leader_is_named():
    verdict = recommend(scores_of(runs("a/good", GOOD), runs("a/bad", "10" * 30)))["verdict"]
    assert "a/good leads" in verdict
    assert "independence" not in verdict


def test_an_unknown_baseline_is_named_with_the_known_ones():
    with pytest.raises(InvalidInput, match=r"old.*codex/big; codex/mini"):
        charts.differences(compare(scores_of(CHEAP, DEAR)), "old")


def tags_in(page):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.update([tag, *dict(attributes)])
    parser.feed(page)
    return found


def test_names_are_inert_in_reports():
    name = '"><script>x()</script><img src=x> ![a](https://example.invalid) | `\n```\n<a href=x>'
    scores = scores_of(CHEAP, runs(f"codex/{name}", "1110" * 15, cost_usd=1.0, prompt=name))
    findings = ("s", compare(scores), recommend(scores, 0))
    page, rendered = report.as_html(*findings), MarkdownIt("gfm-like").render(report.as_markdown(*findings))
    assert {"svg", "circle", "table"} <= tags_in(page)
    assert "As the checks miss more" in page
    for text in (page, rendered):
        assert "&lt;script&gt;" in text
        assert not tags_in(text) & {"script", "img", "a", "link", "src", "href"}
