"""The best single pair, and the cheapest `escalate_to` chain that is as good."""

import json
import re
from collections.abc import Mapping

import numpy as np
import pandas

from bobsled.analysis.chains import FOLDS, Chain, CrossValidation, HeldOut, Mask
from bobsled.analysis.intervals import wilson
from bobsled.analysis.paired import difference
from bobsled.analysis.scores import COST_COVERAGE, Arm, Json, Scores
from bobsled.analysis.wording import SIMULATED, count, dollars, percent, points
from bobsled.errors import InvalidInput

ENOUGH_TASKS = 30
ENOUGH_FAILURES = 20
ASSUMED_MISS_RATE = 0.3
ACCEPTED_LOSS = 0.01
FADE = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)


def role_of(scores: Scores) -> str:
    roles = sorted({scores.arms[index].role for index in scores.evidence(range(len(scores.arms)))})
    if len(roles) > 1:
        raise InvalidInput("invalid_input", f"The suite mixes the roles {', '.join(roles)}. Give each its own suite.")
    return roles[0]


def recommend(scores: Scores, miss_rate: float | None = None, objections: Mapping[str, str] | None = None) -> Json:
    """`objections` gives the reason against each pair that a repository's independence rules keep from the role."""
    if miss_rate is not None and not 0 <= miss_rate <= 1:
        raise InvalidInput("invalid_input", f"The miss rate is {miss_rate}. Give a share from 0 to 1, such as 0.2.")
    role, evidence = role_of(scores), scores.evidence(range(len(scores.arms)))
    reasons = _reasons_to_leave_out(scores, evidence, objections or {})
    arms = [index for index in evidence if index not in reasons]
    shared = ~np.isnan(scores.resolved[arms]).any(axis=0)
    tasks, simulated = int(shared.sum()) if arms else 0, scores.arms[evidence[0]].simulated
    misses = _miss_rate(pandas.concat([scores.rows[index] for index in evidence]), miss_rate)
    result = misses | {
        "role": role,
        "tasks": tasks,
        "too_few_tasks": bool(arms) and tasks < ENOUGH_TASKS,
        "simulated": simulated,
        "independence_checked": objections is not None,
        "left_out": [scores.identity(index) | {"reason": reason} for index, reason in reasons.items()],
        "best_single": None,
        "cascade": None,
        "recommended": None,
        "fade": [],
        "config": "",
    }
    if tasks >= 2:
        result |= _choose(scores, arms, shared, result)
    return result | {"verdict": "Simulated: " * simulated + _verdict(result), "notes": _notes(result)}


def _reasons_to_leave_out(scores: Scores, arms: list[int], objections: Mapping[str, str]) -> dict[int, str]:
    tasks = int((~np.isnan(scores.resolved[arms])).any(axis=0).sum())
    reasons = {}
    for index in arms:
        if objection := objections.get(scores.arms[index].pair):
            reasons[index] = f"it would break independence: {objection}"
        elif (known := int((~np.isnan(scores.cost[index])).sum())) < COST_COVERAGE * tasks:
            reasons[index] = f"its cost is known on {known} of {count(tasks, 'task')}"
    return reasons


def _miss_rate(rows: pandas.DataFrame, given: float | None) -> Json:
    failures = rows[~rows["resolved"].astype(bool) & rows["checks_passed"].notna()]
    # A task that fools the checks tends to fool them for every pair, so each counts once.
    missed = failures["checks_passed"].astype(float).groupby(failures["task"]).mean()
    if given is not None:
        rate, source, why = given, "given", "as given"
    elif len(missed) >= ENOUGH_FAILURES:
        low, high = wilson(float(missed.sum()), len(missed))
        rate, source = float(missed.mean()), "measured"
        why = f"as measured by hidden tests on {len(missed)} failed tasks (95% interval {low:.0%} to {high:.0%})"
    else:
        rate, source = max(ASSUMED_MISS_RATE, float(missed.mean()) if len(missed) else 0), "assumed"
        why = f"which is assumed: measuring it takes {ENOUGH_FAILURES} failed tasks with check results, "
        why += f"and the suite has {len(missed)}. Set it with --miss-rate"
    note = f"The checks are taken to miss {rate:.0%} of failures, {why}."
    return {"miss_rate": rate, "miss_rate_source": source, "miss_rate_note": note}


def _may_follow(a: Arm, b: Arm) -> bool:
    """A role has one prompt, whichever step of its chain is running."""
    return a.pair != b.pair and (a.prompt, a.prompt_digest) == (b.prompt, b.prompt_digest)


def _choose(scores: Scores, arms: list[int], shared: Mask, known: Json) -> Json:
    miss_rate, escalates = known["miss_rate"], known["role"] == "build"
    may_follow = np.array([[_may_follow(scores.arms[a], scores.arms[b]) for b in arms] for a in arms])
    resolved, cost = (matrix[arms][:, shared] for matrix in (scores.resolved, scores.cost))
    validation = CrossValidation(resolved, cost, may_follow, longest=3 if escalates else 1)
    single = validation.best_single()

    def figures(held: HeldOut) -> Json:
        ratio = float(held.cost.sum() / single.cost.sum()) if single.cost.sum() else 1.0
        return {"rate": float(held.resolved.mean()), "mean_cost_usd": float(held.cost.mean()), "cost_ratio": ratio}

    def described(chain: Chain, held: HeldOut) -> Json:
        return figures(held) | {
            "steps": [scores.arms[arms[step]].pair for step in chain],
            "labels": [scores.labels[arms[step]] for step in chain],
            "folds_agreeing": held.choices.count(chain),
        }

    alone, chain = validation.whole.best_single, validation.whole.cheapest_as_good(miss_rate)
    held, trusting = validation.cascade(miss_rate), validation.cascade(0).choices
    gap = difference(held.resolved, single.resolved)
    cascade = described(chain, held) | {"diff": gap.diff, "diff_low": gap.ci_low, "diff_high": gap.ci_high}
    pays = len(chain) > 1 and cascade["cost_ratio"] < 1 and gap.diff >= -ACCEPTED_LOSS - 1e-9
    fade = [
        {"miss_rate": rate, **figures(validation.cascade(rate)), "kept": figures(validation.scored(trusting, rate))}
        for rate in FADE * escalates
    ]
    found = {
        "best_single": described(alone, single) | {"pair": scores.arms[arms[alone[0]]].pair},
        "cascade": cascade,
        "fade": fade,
    }
    if known["too_few_tasks"]:
        return found
    steps = [scores.arms[arms[step]] for step in (chain if pays else alone)]
    return found | {"recommended": "cascade" if pays else "best_single", "config": _config(steps)}


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() not in ("true", "false", "null")
    return text if plain else json.dumps(text)


def _config(steps: list[Arm]) -> str:
    first, *later = steps
    lines = ["# From simulated results."] * first.simulated
    if first.prompt:
        lines.append(f"# Measured with the prompt {_scalar(first.prompt)}.")
    lines += ["routes:", f"  {first.role}:", f"    runner: {_scalar(first.runner)}"]
    lines += [f"    model: {_scalar(first.model)}", *["    escalate_to:"] * bool(later)]
    lines += [f"      - {{runner: {_scalar(arm.runner)}, model: {_scalar(arm.model)}}}" for arm in later]
    return "\n".join(lines) + "\n"


def _verdict(result: Json) -> str:
    if result["too_few_tasks"]:
        return (
            f"Too few tasks to recommend a route: the pairs share {result['tasks']}, and it takes at least "
            f"{ENOUGH_TASKS}. Mine or import more."
        )
    if not result["recommended"]:
        return "No pair can be recommended: each lacks a known cost on 95% of tasks, or would break independence."
    single, cascade = result["best_single"], result["cascade"]
    alone = f"{percent(single['rate'])} at {dollars(single['mean_cost_usd'])} a task"
    if result["recommended"] == "cascade":
        return (
            f"Use {', then '.join(cascade['labels'])}, each when the checks fail. Held out, the chain resolves "
            f"{percent(cascade['rate'])} at {dollars(cascade['mean_cost_usd'])} a task, {cascade['cost_ratio']:.2f}x "
            f"the cost of the best single pair, {single['labels'][0]} ({alone}). The difference is "
            f"{points(cascade['diff'])} points, 95% interval {points(cascade['diff_low'])} to "
            f"{points(cascade['diff_high'])}."
        )
    verdict = f"Use {single['labels'][0]} alone. Held out, the best single pair resolves {alone}."
    no_chain = f" With checks that miss {result['miss_rate']:.0%} of failures, no chain proved as good for less."
    return verdict + no_chain if result["role"] == "build" else verdict


def _notes(result: Json) -> list[str]:
    unsettled = result["recommended"] and any(result[r]["folds_agreeing"] < FOLDS for r in ("best_single", "cascade"))
    notes = {
        SIMULATED: result["simulated"],
        result["miss_rate_note"]: result["role"] == "build",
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
