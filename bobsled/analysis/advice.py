"""A recommendation in words."""

from bobsled.analysis.chains import FOLDS
from bobsled.analysis.comparison import ENOUGH_TASKS
from bobsled.analysis.scores import Json
from bobsled.analysis.wording import ESTIMATED, SIMULATED, count, dollars, listed, percent, points


def outcome(route: Json, *, own: bool = False) -> str:
    """Held-out figures score each fold's choice. Only the `own` figures are always those of the named steps."""
    rate, cost = (route["own_" * own + key] for key in ("rate", "mean_cost_usd"))
    return f"{percent(rate)} at {dollars(cost, estimated=route['cost_estimated'])} a task"


def verdict_on(result: Json) -> str:
    if result["too_few_tasks"]:
        return (
            f"Too few tasks to recommend a route: the pairs share {result['tasks']}, and it takes at least "
            f"{ENOUGH_TASKS}. Mine or import more."
        )
    if not result["best_single"]:
        causes = {
            "would break independence" if arm["breaks_independence"] else "has a known cost on under 95% of tasks"
            for arm in result["left_out"]
        }
        barred = any(arm["breaks_independence"] for arm in result["left_out"])
        return (
            f"No pair can be recommended: each {', or '.join(sorted(causes))}. "
            f"On success alone, {result['leader']} leads: see `bobsled eval compare`."
            f"{' `bobsled routes` shows which reviews can be independent.' * barred}"
        )
    better = [
        f"{arm['label']} ({percent(arm['rate'])} of {count(arm['n'], 'task')}; {arm['reason']})"
        for arm in result["better_left_out"]
    ]
    if not result["recommended"]:
        single = result["best_single"]
        return (
            f"No route is recommended: the best pair with enough results and costs, {single['labels'][0]} "
            f"({percent(single['own_rate'])}), is significantly worse than one that was left out. Add the missing "
            f"results or costs. Left out, with a higher rate: {listed(better)}."
        )
    advice = _use_chain(result) if result["recommended"] == "cascade" else _use_single(result)
    return f"{advice} Left out, with a higher rate: {listed(better)}." if better else advice


def _best(result: Json) -> str:
    return "the best eligible pair" if result["better_left_out"] else "the best single pair"


def _use_single(result: Json) -> str:
    single = result["best_single"]
    verdict = f"Use {single['labels'][0]} alone. Held out, {_best(result)} resolves {outcome(single)}."
    if single["folds_agreeing"] < FOLDS:
        verdict = (
            f"Use {single['labels'][0]} alone. On all {result['tasks']} tasks it resolves {outcome(single, own=True)}. "
            f"The folds chose differently: held out, picking {_best(result)} resolves {outcome(single)}."
        )
    no_chain = f" With checks that miss {result['miss_rate']:.0%} of failures, no chain proved as good for less."
    return verdict + no_chain if result["role"] == "build" else verdict


def _use_chain(result: Json) -> str:
    single, cascade = result["best_single"], result["cascade"]
    name, ratio = single["labels"][0], f"{cascade['cost_ratio']:.2f}x the cost of"
    figures = f"Held out, the chain resolves {outcome(cascade)}, {ratio} {_best(result)}, {name} ({outcome(single)})."
    if min(single["folds_agreeing"], cascade["folds_agreeing"]) < FOLDS:
        figures = (
            f"On all {result['tasks']} tasks, which it was chosen on, it resolves {outcome(cascade, own=True)}, and "
            f"{name} alone {outcome(single, own=True)}. The folds chose differently: held out, picking a chain "
            f"resolves {outcome(cascade)}, {ratio} picking {_best(result)} ({outcome(single)})."
        )
    return (
        f"Use {', then '.join(cascade['labels'])}, each when the checks fail. {figures} The held-out difference is "
        f"{points(cascade['diff'])} points, 95% interval {points(cascade['diff_low'])} to "
        f"{points(cascade['diff_high'])}."
    )


def notes_on(result: Json) -> list[str]:
    routes = [result[key] for key in ("best_single", "cascade") if result[key]]
    unsettled = result["recommended"] and any(route["folds_agreeing"] < FOLDS for route in routes)
    where = "This repository has no" if result["independence_checked"] else "There is no built-in"
    notes = {
        SIMULATED: result["simulated"],
        f"{where} runner named {' or '.join(result['unknown_runners'])}. Before using the config, put in the name of "
        "the runner that it stands for, or define it under `runners`.": result["unknown_runners"],
        result["miss_rate_note"]: result["role"] == "build",
        ESTIMATED: any(route["cost_estimated"] for route in routes),
        "Not every fold chose these steps. Held-out figures score each fold's own choice, so they differ from "
        "a pair's rate on the whole suite.": unsettled,
        "Part of a chain's gain is the luck of a second try, which the same pair might also have had.": (
            result["recommended"] == "cascade"
        ),
        "Independence rules were not applied. Run this in a registered repository to apply its own.": (
            not result["independence_checked"]
        ),
    }
    return [note for note, applies in notes.items() if applies]
