"""What may and may not be concluded from a suite."""

from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from bobsled.analysis import report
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
