"""Whether eval results are enough to change a route. Only live, current results on this repository count."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import fmean

from pydantic import ValidationError

from bobsled.contracts.base import digest
from bobsled.contracts.config import Lineup, Pair
from bobsled.contracts.models import spellings
from bobsled.contracts.names import AgentRole
from bobsled.contracts.promotion import Comparison, Promotion
from bobsled.contracts.views import Row
from bobsled.engine.store import now
from bobsled.project.prompts import instructions_digest
from bobsled.project.snapshot import ROUTE_EVIDENCE, Snapshot
from bobsled.workflow.routing import review_role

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
    return {"evidence": "measured", "evidence_note": f"{kept.suite}: {described(kept)}"}


def _ran(result: Row, pair: Pair) -> bool:
    """Asked for and served. A try that another model answered speaks for neither, so none is compared with itself."""
    asked, served = pair.model.lower().partition("[")[0], spellings(result["model"])
    by_alias = any(name.startswith("claude-") and asked in name.split("-") for name in served)
    return (result["runner"], result["requested_model"]) == (pair.runner, pair.model) and (asked in served or by_alias)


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


def _compared(results: Sequence[Row], steps: Sequence[Pair], present: Sequence[Pair]) -> Comparison | None:
    from bobsled.analysis.paired import paired  # It brings numpy, which would slow every start of the control plane.

    found = paired(_scores(results, steps), _scores(results, present))
    return Comparison(**{name: getattr(found, name) for name in Comparison.model_fields}) if found else None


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
    pairs = (*steps, *present)
    results = [result for result in results if any(_ran(result, pair) for pair in pairs)]
    comparison = _compared(results, steps, present)
    recall = _compared([result for result in results if result["has_bug"]], steps, present)
    if comparison is None:
        names = ", ".join(dict.fromkeys(map(str, pairs)))
        objection = objection or f"No task has a live, current result for each of {names}."
    # Among mostly clean diffs, a reviewer that approves everything would score well.
    elif review_role(role) and recall is None:
        objection = f"{suite} has no planted bug that both were tried on."
    elif short := [(c, on) for c, on in ((comparison, "tasks"), (recall, "planted bugs")) if c and c.ci_low < -margin]:
        objection = f"{_difference(*short[0])} That does not rule out a loss of more than {margin * 100:g} points."
    return Promotion(
        role=role,
        suite=suite,
        steps=tuple(map(str, steps)),
        replaces=tuple(map(str, present)),
        margin=margin,
        comparison=comparison,
        recall=recall,
        results=digest(sorted(result["id"] for result in results)),
        unconfirmed=sum(not result["model_confirmed"] for result in results),
        prompt_digest=prompt,
        objection=objection,
        at=now(),
    )


def _when(result: Row) -> datetime:
    return datetime.fromisoformat(result["at"]).replace(tzinfo=UTC)


def _difference(comparison: Comparison, on: str) -> str:
    diff, low, high = (f"{share * 100:+.1f}" for share in (comparison.diff, comparison.ci_low, comparison.ci_high))
    return f"Against the route it replaces: {diff} points on {comparison.n} {on} (95% interval {low} to {high})."


def described(found: Promotion) -> str:
    sentences = (
        found.comparison and _difference(found.comparison, "tasks"),
        found.recall and _difference(found.recall, "planted bugs"),
        found.margin != DEFAULT_MARGIN and f"The margin was {found.margin * 100:g} points.",
        found.unconfirmed and f"In {found.unconfirmed} results the model that ran is unconfirmed.",
    )
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))
