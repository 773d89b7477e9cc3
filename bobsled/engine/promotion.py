"""Whether eval results are enough to change a route. Only live, current results on this repository count."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import fmean

from pydantic import ValidationError

from bobsled.contracts.base import digest
from bobsled.contracts.config import Lineup, Pair
from bobsled.contracts.names import AgentRole
from bobsled.contracts.promotion import Comparison, Promotion
from bobsled.contracts.views import Row
from bobsled.engine.store import now
from bobsled.project.prompts import instructions_digest
from bobsled.project.snapshot import ROUTE_EVIDENCE, Snapshot

CURRENT_FOR = timedelta(days=30)
DEFAULT_MARGIN = 0.05


def steps_of(role: AgentRole, lineup: Lineup) -> tuple[Pair, ...]:
    return (lineup.pair, *(lineup.escalate_to if role == "build" else ()))


def evidence_path(role: AgentRole) -> str:
    return f"{ROUTE_EVIDENCE}/{role}.json"


def evidence_for(role: AgentRole, lineup: Lineup, snapshot: Snapshot) -> Promotion | None:
    """The committed comparison that put this very route in place, under today's prompt."""
    try:
        kept = Promotion.model_validate_json(snapshot.files.get(evidence_path(role), b""))
    except ValidationError:
        return None
    route = tuple(map(str, steps_of(role, lineup)))
    same = kept.steps == route and kept.prompt_digest == instructions_digest(role, snapshot)
    return kept if same else None


def standing_of(role: AgentRole, lineup: Lineup, snapshot: Snapshot) -> Row:
    """Whether a route was measured, and in a sentence how."""
    if (kept := evidence_for(role, lineup, snapshot)) is None:
        return {"evidence": "unmeasured", "evidence_note": None}
    if kept.objection or not kept.comparison:
        return {"evidence": "override", "evidence_note": kept.override}
    return {"evidence": "measured", "evidence_note": f"{kept.suite}: {described(kept.comparison)}"}


def _ran(result: Row, pair: Pair) -> bool:
    """An alias or an undated name stands for the model that answered to it, and for no other that was swapped in."""
    asked = result["requested_model"] == pair.model and pair.model.lower() in result["model"].lower()
    return result["runner"] == pair.runner and (result["model"] == pair.model or asked)


def _scores(results: Sequence[Row], steps: Sequence[Pair]) -> dict[str, float]:
    """Each task's chance of being resolved. Work moves up only when the checks are known to have caught its failure."""
    if not steps:
        return {}
    tries = defaultdict(list)
    for result in results:
        if _ran(result, steps[0]):
            tries[result["task"]].append(result)
    later = _scores(results, steps[1:])
    return {
        task: fmean(1 if run["resolved"] else later.get(task, 0) * (run["checks_passed"] is False) for run in runs)
        for task, runs in tries.items()
        if task in later or len(steps) == 1
    }


def assess(
    results: Sequence[Row],
    suite: str,
    role: AgentRole,
    steps: Sequence[Pair],
    present: Sequence[Pair],
    repository_id: str,
    snapshot: Snapshot,
    margin: float = DEFAULT_MARGIN,
) -> Promotion:
    from bobsled.analysis.paired import paired  # It brings numpy, which would slow every start of the control plane.

    prompt, objection = instructions_digest(role, snapshot), None
    demands = {
        f"none is for the role {role}": lambda r: r["role"] == role,
        "they were imported, or run on another repository": lambda r: r["repository_id"] == repository_id,
        "they are simulated": lambda r: not r["simulated"],
        "they were made with another prompt than today's": lambda r: r["prompt_digest"] == prompt,
        f"they are over {CURRENT_FOR.days} days old": lambda r: now() - _when(r) <= CURRENT_FOR,
    }
    for fault, meets in demands.items():
        if not (results := list(filter(meets, results))):
            objection = f"No result of {suite} counts: {fault}."
            break
    found = paired(_scores(results, steps), _scores(results, present))
    comparison = Comparison(**{name: getattr(found, name) for name in Comparison.model_fields}) if found else None
    return Promotion(
        role=role,
        suite=suite,
        steps=tuple(map(str, steps)),
        replaces=tuple(map(str, present)),
        margin=margin,
        comparison=comparison,
        results=digest(sorted(r["id"] for r in results if any(_ran(r, pair) for pair in (*steps, *present)))),
        prompt_digest=prompt,
        objection=objection or _shortfall(comparison, margin, (*steps, *present)),
        at=now(),
    )


def _when(result: Row) -> datetime:
    return datetime.fromisoformat(result["at"]).replace(tzinfo=UTC)


def _shortfall(comparison: Comparison | None, margin: float, pairs: Sequence[Pair]) -> str | None:
    if comparison is None:
        return f"No task has a live, current result for each of {', '.join(dict.fromkeys(map(str, pairs)))}."
    if comparison.ci_low >= -margin:
        return None
    return f"{described(comparison)} That does not rule out a loss of more than {margin * 100:g} points."


def described(comparison: Comparison) -> str:
    diff, low, high = (f"{share * 100:+.1f}" for share in (comparison.diff, comparison.ci_low, comparison.ci_high))
    return f"Against the route it replaces: {diff} points on {comparison.n} tasks (95% interval {low} to {high})."
