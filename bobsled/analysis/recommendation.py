"""The best single pair, and the cheapest `escalate_to` chain that is as good."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import get_args

import numpy as np

from bobsled.analysis.advice import notes_on, verdict_on
from bobsled.analysis.arms import Arm
from bobsled.analysis.chains import Chain, CrossValidation, HeldOut, Mask
from bobsled.analysis.comparison import ALPHA, ENOUGH_TASKS, leader_of
from bobsled.analysis.intervals import wilson
from bobsled.analysis.paired import difference
from bobsled.analysis.scores import COST_COVERAGE, Json, Scores
from bobsled.analysis.wording import MIXED_VERSIONS, count
from bobsled.contracts.names import RunnerKind
from bobsled.errors import InvalidInput

ENOUGH_FAILURES = 20
ASSUMED_MISS_RATE = 0.3
ACCEPTED_LOSS = 0.01
FADE = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
_BUILT_IN = frozenset(get_args(RunnerKind)) - {"command"}


def role_of(scores: Scores) -> str:
    roles = sorted({scores.arms[index].role for index in scores.evidence(range(len(scores.arms)))})
    if len(roles) > 1:
        raise InvalidInput("invalid_input", f"The suite mixes the roles {', '.join(roles)}. Give each its own suite.")
    return roles[0]


def recommend(
    scores: Scores,
    miss_rate: float | None = None,
    objections: Mapping[str, str] | None = None,
    runners: Collection[str] = _BUILT_IN,
) -> Json:
    """A repository has its `runners`, and `objections` to each pair that its independence rules keep from the role."""
    if miss_rate is not None and not 0 <= miss_rate <= 1:
        raise InvalidInput("invalid_input", f"The miss rate is {miss_rate}. Give a share from 0 to 1, such as 0.2.")
    role, evidence = role_of(scores), scores.evidence(range(len(scores.arms)))
    reasons = _reasons_to_leave_out(scores, evidence, barred := objections or {})
    arms = [index for index in evidence if index not in reasons]
    shared = ~np.isnan(scores.resolved[arms]).any(axis=0)
    tasks, simulated = int(shared.sum()) if arms else 0, scores.arms[evidence[0]].simulated
    misses = _miss_rate([scores.runs[index] for index in evidence], miss_rate)
    result = misses | {
        "role": role,
        "tasks": tasks,
        "too_few_tasks": bool(arms) and tasks < ENOUGH_TASKS,
        "simulated": simulated,
        "independence_checked": objections is not None,
        "leader": scores.labels[leader_of(scores, evidence)],
        "left_out": [
            scores.identity(index) | {"reason": reason, "breaks_independence": scores.arms[index].pair in barred}
            for index, reason in reasons.items()
        ],
        "better_left_out": [],
        "best_single": None,
        "cascade": None,
        "recommended": None,
        "fade": [],
        "config": "",
        "unknown_runners": [],
    }
    if tasks >= 2:
        result |= _choose(scores, arms, shared, result, runners)
    notes = notes_on(result) + [MIXED_VERSIONS] * (len({scores.arms[index].benchmark_version for index in arms}) > 1)
    return result | {"verdict": "Simulated: " * simulated + verdict_on(result), "notes": notes}


def _reasons_to_leave_out(scores: Scores, arms: list[int], objections: Mapping[str, str]) -> dict[int, str]:
    tasks = int((~np.isnan(scores.resolved[arms])).any(axis=0).sum())
    reasons = {}
    for index in arms:
        if objection := objections.get(scores.arms[index].pair):
            reasons[index] = f"it would break independence: {objection}"
        elif scores.ran(index) < COST_COVERAGE * tasks:
            reasons[index] = f"it ran {scores.ran(index)} of {count(tasks, 'task')}"
        elif (known := int((~np.isnan(scores.cost[index])).sum())) < COST_COVERAGE * tasks:
            reasons[index] = f"its cost is known on {known} of {count(tasks, 'task')}"
    return reasons


def _better_left_out(scores: Scores, left_out: list[Json], best: int) -> list[Json]:
    """Those with a higher rate than the best that was kept. Any that `blocks` comes first."""
    rates, found = np.nanmean(scores.resolved, axis=1), []
    for arm in left_out:
        index = scores.labels.index(arm["label"])
        both = ~np.isnan(scores.resolved[index] + scores.resolved[best])
        gap = difference(scores.resolved[index][both], scores.resolved[best][both]) if both.any() else None
        proven = gap is not None and gap.p_value < ALPHA and gap.ci_low > 0
        if proven or rates[index] > rates[best] + 1e-9:
            blocks = proven and not arm["breaks_independence"]
            found.append(arm | {"rate": float(rates[index]), "n": scores.ran(index), "blocks": blocks})
    return sorted(found, key=lambda arm: (not arm["blocks"], -wilson(arm["rate"] * arm["n"], arm["n"])[0]))


def _miss_rate(arms: Iterable[Json], given: float | None) -> Json:
    failures = defaultdict(list)
    for runs in arms:
        for task, resolved, passed in zip(runs["task"], runs["resolved"], runs["checks_passed"], strict=True):
            if not resolved and passed is not None:
                failures[task].append(passed)
    # A task that fools the checks tends to fool them for every pair, so each counts once.
    missed = [fmean(passes) for passes in failures.values()]
    if given is not None:
        rate, source, why = given, "given", "as given"
    elif len(missed) >= ENOUGH_FAILURES:
        low, high = wilson(sum(missed), len(missed))
        rate, source = fmean(missed), "measured"
        why = f"as measured by hidden tests on {len(missed)} failed tasks (95% interval {low:.0%} to {high:.0%})"
    else:
        rate, source = max(ASSUMED_MISS_RATE, fmean(missed) if missed else 0), "assumed"
        why = f"which is assumed: measuring it takes {ENOUGH_FAILURES} failed tasks with check results, "
        why += f"and the suite has {len(missed)}. Set it with --miss-rate"
    note = f"The checks are taken to miss {rate:.0%} of failures, {why}."
    return {"miss_rate": rate, "miss_rate_source": source, "miss_rate_note": note}


def _may_follow(a: Arm, b: Arm) -> bool:
    """A role has one prompt at every step, and a task need not be the same in another version of its benchmark."""
    alike = (a.prompt, a.prompt_digest, a.benchmark_version) == (b.prompt, b.prompt_digest, b.benchmark_version)
    return alike and a.pair != b.pair


def _choose(scores: Scores, arms: list[int], shared: Mask, known: Json, runners: Collection[str]) -> Json:
    miss_rate, escalates = known["miss_rate"], known["role"] == "build"
    may_follow = np.array([[_may_follow(scores.arms[a], scores.arms[b]) for b in arms] for a in arms])
    resolved, cost = (matrix[arms][:, shared] for matrix in (scores.resolved, scores.cost))
    validation = CrossValidation(resolved, cost, may_follow, longest=3 if escalates else 1)
    single = validation.best_single()

    def figures(held: HeldOut) -> Json:
        ratio = float(held.cost.sum() / single.cost.sum()) if single.cost.sum() else 1.0
        return {"rate": float(held.resolved.mean()), "mean_cost_usd": float(held.cost.mean()), "cost_ratio": ratio}

    def described(chain: Chain, held: HeldOut) -> Json:
        own_resolved, own_cost = validation.whole.run(chain, miss_rate)
        used = {arms[step] for choice in (chain, *held.choices) for step in choice}
        return figures(held) | {
            "steps": [scores.arms[arms[step]].pair for step in chain],
            "labels": [scores.labels[arms[step]] for step in chain],
            "folds_agreeing": held.choices.count(chain),
            "own_rate": float(own_resolved.mean()),
            "own_mean_cost_usd": float(own_cost.mean()),
            "cost_estimated": any(any(scores.runs[index]["cost_estimated"]) for index in used),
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
    better = _better_left_out(scores, known["left_out"], arms[alone[0]])
    found = {
        "best_single": described(alone, single) | {"pair": scores.arms[arms[alone[0]]].pair},
        "cascade": cascade,
        "fade": fade,
        "better_left_out": better,
    }
    if known["too_few_tasks"] or any(arm["blocks"] for arm in better):
        return found
    steps = [scores.arms[arms[step]] for step in (chain if pays else alone)]
    return found | {
        "recommended": "cascade" if pays else "best_single",
        "config": _config(steps),
        "unknown_runners": sorted({arm.runner for arm in steps if arm.runner not in runners}),
    }


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text.lower() not in ("true", "false", "null")
    return text if plain else json.dumps(text)


def _config(steps: list[Arm]) -> str:
    first, *later = steps
    lines = ["# From simulated results."] * first.simulated
    if first.prompt:
        lines.append(f"# Measured with the prompt {_scalar(first.prompt)}.")
    lines += [f"# {_scalar(a.pair)} was measured as the variant {_scalar(a.variant)}." for a in steps if a.variant]
    lines += ["routes:", f"  {first.role}:", f"    runner: {_scalar(first.runner)}"]
    lines += [f"    model: {_scalar(first.model)}", *["    escalate_to:"] * bool(later)]
    lines += [f"      - {{runner: {_scalar(arm.runner)}, model: {_scalar(arm.model)}}}" for arm in later]
    return "\n".join(lines) + "\n"
