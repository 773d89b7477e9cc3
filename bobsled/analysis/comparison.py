"""Each arm's rate and cost, every paired difference, and what they add up to."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bobsled.analysis.intervals import holm, wilson
from bobsled.analysis.paired import Floats, difference, is_binary, tasks_to_tell
from bobsled.analysis.scores import COST_COVERAGE, Json, Scores, known_mean
from bobsled.analysis.wording import ESTIMATED, MIXED_VERSIONS, SIMULATED, count, listed, percent, points
from bobsled.errors import InvalidInput

ALPHA = 0.05
ENOUGH_TASKS = 30
_GAP_THAT_MATTERS = 0.05


def compare(scores: Scores, pairs: Sequence[str] = ()) -> Json:
    """Arms are in the order of `pairs`, or else best first. Holm's correction covers every comparison returned."""
    rates = np.nanmean(scores.resolved, axis=1)
    ranked = sorted(range(len(scores.arms)), key=lambda index: (scores.arms[index].simulated, -rates[index]))
    chosen = _named(scores, ranked, pairs) if pairs else ranked
    summaries = {index: _summary(scores, index) for index in chosen}
    _mark_frontier(list(summaries.values()))
    found = {key: row for key in combinations(chosen, 2) if (row := _comparison(scores, *key))}
    for row, adjusted in zip(found.values(), holm([row["p_value"] for row in found.values()]), strict=True):
        # On a few tasks the interval is wider than the test implies, and a claim needs both.
        row |= {"p_adjusted": adjusted, "significant": adjusted < ALPHA and row["ci_low"] * row["ci_high"] > 0}
    evidence = scores.evidence([index for index in ranked if index in summaries])
    leader = leader_of(scores, evidence)
    simulated = scores.arms[leader].simulated
    verdict = _verdict(scores, summaries[leader], leader, evidence, found)
    return {
        "pairs": list(summaries.values()),
        "comparisons": list(found.values()),
        "leader": scores.labels[leader],
        "verdict": f"Simulated: {verdict}" if simulated else verdict,
        "simulated": simulated,
        "notes": _notes(list(summaries.values()), simulated),
    }


def leader_of(scores: Scores, arms: list[int]) -> int:
    """The arm with the highest lower bound on its rate, so that luck on a few tasks does not lead."""
    return max(_well_tried(scores, arms), key=lambda i: wilson(float(np.nansum(scores.resolved[i])), scores.ran(i))[0])


def _well_tried(scores: Scores, arms: list[int]) -> list[int]:
    enough = min(ENOUGH_TASKS, max(map(scores.ran, arms)) / 2)
    return [index for index in arms if scores.ran(index) >= enough]


def _named(scores: Scores, ranked: list[int], pairs: Sequence[str]) -> list[int]:
    chosen: list[int] = []
    for name in pairs:
        if not (matching := [i for i in ranked if name in (scores.arms[i].pair, scores.labels[i])]):
            known = ", ".join(sorted({arm.pair for arm in scores.arms}))
            raise InvalidInput("invalid_input", f"The suite has no results for {name}. Choose from: {known}.")
        chosen += matching
    return list(dict.fromkeys(chosen))


def _summary(scores: Scores, index: int) -> Json:
    outcome, runs = scores.resolved[index], scores.runs[index]
    n, resolved = int((~np.isnan(outcome)).sum()), float(np.nansum(outcome))
    low, high = wilson(resolved, n)
    cost, has_bug = known_mean(scores.cost[index]), scores.means["has_bug"][index]
    return scores.identity(index) | {
        "n": n,
        "runs": len(runs["task"]),
        "resolved": int(resolved) if resolved.is_integer() else resolved,
        "rate": resolved / n,
        "ci_low": low,
        "ci_high": high,
        "mean_cost_usd": cost,
        "cost_known": int((~np.isnan(scores.cost[index])).sum()),
        "cost_estimated": any(runs["cost_estimated"]),
        "cost_per_solved_usd": cost * n / resolved if cost is not None and resolved else None,
        **{f"mean_{key}": known_mean(scores.means[key][index]) for key in ("seconds", "input_tokens", "output_tokens")},
        "unconfirmed": list(zip(runs["source"], runs["model_confirmed"], strict=True)).count(("run", False)),
        "recall": _share(outcome[has_bug == 1]),
        "false_alarms": _share(1 - outcome[has_bug == 0]),
    }


def _share(outcomes: Floats) -> Json | None:
    if not (n := len(outcomes)):
        return None
    low, high = wilson(float(outcomes.sum()), n)
    return {"n": n, "rate": float(outcomes.mean()), "ci_low": low, "ci_high": high}


def _mark_frontier(arms: list[Json]) -> None:
    """On the frontier, no other arm is both as cheap and as good, and better in one."""
    priced = [arm for arm in arms if arm["cost_known"] >= COST_COVERAGE * arm["n"]]
    for arm in arms:
        cost, rate = arm["mean_cost_usd"], arm["rate"]
        arm["on_frontier"] = arm in priced and not any(
            other["mean_cost_usd"] <= cost and other["rate"] >= rate
            for other in priced
            if (other["mean_cost_usd"], other["rate"]) != (cost, rate)
            and (other["simulated"], other["role"]) == (arm["simulated"], arm["role"])
        )


def _shared(scores: Scores, a: int, b: int) -> tuple[Floats, Floats]:
    both = ~np.isnan(scores.resolved[a] + scores.resolved[b])
    return scores.resolved[a][both], scores.resolved[b][both]


def _comparison(scores: Scores, a: int, b: int) -> Json | None:
    first, second = _shared(scores, a, b)
    if scores.arms[a].simulated != scores.arms[b].simulated or not len(first):
        return None
    return {
        "a": scores.arms[a].pair,
        "b": scores.arms[b].pair,
        "a_label": scores.labels[a],
        "b_label": scores.labels[b],
        **vars(difference(first, second)),
        "test": "mcnemar" if is_binary(first, second) else "paired_t",
    }


def seen_from(label: str, row: Json) -> Json:
    """A comparison with this arm as its `a`."""
    if row["a_label"] == label:
        return row
    names = {"a": row["b"], "b": row["a"], "a_label": row["b_label"], "b_label": row["a_label"]}
    return row | names | {"diff": -row["diff"], "ci_low": -row["ci_high"], "ci_high": -row["ci_low"]}


def _verdict(scores: Scores, best: Json, leader: int, arms: list[int], found: dict[tuple[int, int], Json]) -> str:
    name, tried = best["label"], _well_tried(scores, arms)
    stands = f"{name} resolved {percent(best['rate'])} of {count(best['n'], 'task')}"
    against = {r: seen_from(name, row) for r in arms if (row := found.get((leader, r)) or found.get((r, leader)))}
    if not against:
        return f"{stands}. No other pair ran the same tasks, so there is nothing to compare it with."
    judged = {rival: row for rival, row in against.items() if rival in tried or row["significant"]}
    verdict = _standing(scores, stands, leader, judged, ALPHA / len(found)) if judged else f"{stands}."
    untried = [row["b_label"] for rival, row in against.items() if rival not in judged]
    return f"{verdict} Set aside, with too few tasks to judge: {listed(untried)}." if untried else verdict


def _standing(scores: Scores, stands: str, leader: int, against: dict[int, Json], alpha: float) -> str:
    unbeaten = [rival for rival, row in against.items() if not (row["significant"] and row["diff"] > 0)]
    nearest = min(unbeaten or against, key=lambda rival: against[rival]["diff"])
    row = against[nearest]
    gap = f"{points(row['diff'])} points, 95% interval {points(row['ci_low'])} to {points(row['ci_high'])}"
    if not unbeaten:
        return f"{stands}, and is better than every pair compared with it. The nearest is {row['b_label']} ({gap})."
    if row["significant"]:
        return f"{stands}, but on the {count(row['n'], 'task')} that they share it trails {row['b_label']} ({gap})."
    size = abs(row["diff"]) if abs(row["diff"]) >= 0.01 else _GAP_THAT_MATTERS
    more = tasks_to_tell(*_shared(scores, leader, nearest), size, alpha) - row["n"]
    doubt = f"{stands}, but there is no evidence of a difference from {row['b_label']} ({gap})"
    if more > 0:
        doubt += f"; about {int(float(f'{more:.2g}')):,} more tasks would tell, if the gap is {size * 100:.1f} points"
    if others := [against[rival]["b_label"] for rival in unbeaten if rival != nearest]:
        doubt += f". Nor is it shown to beat {listed(others)}"
    return f"{doubt}."


def _notes(arms: list[Json], simulated: bool) -> list[str]:
    def some(key: str) -> bool:
        return any(arm[key] for arm in arms)

    unpriced = [arm["label"] for arm in arms if arm["cost_known"] < COST_COVERAGE * arm["n"]]
    unconfirmed = [arm["label"] for arm in arms if arm["unconfirmed"]]
    notes = {
        SIMULATED: simulated,
        "Simulated results are listed, but never compared with live ones.": some("simulated") and not simulated,
        "Repeats are averaged within each task, so n counts tasks.": any(arm["runs"] > arm["n"] for arm in arms),
        "Pairs ran different numbers of tasks. Trust the paired differences, which use shared tasks, over the rates.": (
            len({arm["n"] for arm in arms}) > 1
        ),
        MIXED_VERSIONS: len({arm["benchmark_version"] for arm in arms}) > 1,
        ESTIMATED: some("cost_estimated"),
        f"Too little is known of the cost of {listed(unpriced)} for a place on the frontier.": unpriced,
        f"The model that was asked for is unconfirmed in some runs of {listed(unconfirmed)}.": unconfirmed,
    }
    return [note for note, applies in notes.items() if applies]
