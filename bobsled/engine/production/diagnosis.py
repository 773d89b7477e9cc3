"""The `diagnose` tier: one read-only attempt for an incident, within its band's budget and the day's."""

from collections.abc import Iterator
from dataclasses import replace

from bobsled.attempts.agent import collect_agent, run_agent
from bobsled.contracts.attempts import Action, AgentResult
from bobsled.contracts.budgets import UNITS, Allowance, Unit
from bobsled.contracts.config import Config, Pair
from bobsled.contracts.identity import Attempt, Routing
from bobsled.contracts.incidents import Incident
from bobsled.contracts.outputs import Document, Question, parse_output
from bobsled.engine.attempt_records import new_attempt, request_for, with_result
from bobsled.engine.availability import Availability, back_off, ready_environment
from bobsled.engine.capacity import claim_for
from bobsled.engine.deployed import calls_on
from bobsled.engine.drafts import text_of
from bobsled.engine.evals.day import spent_today
from bobsled.engine.plant import Plant
from bobsled.engine.production.incident_words import account, rule_of
from bobsled.engine.production.incidents import incidents_of, latest, update
from bobsled.engine.store import now
from bobsled.engine.watching import Watch
from bobsled.engine.workspaces import discard
from bobsled.errors import Refusal
from bobsled.git import diffs
from bobsled.project.prompts import Section, bundle
from bobsled.project.snapshot import instructions_at
from bobsled.workflow.agents import ended
from bobsled.workflow.routing import lineup_for, runner_of

_LARGEST_DIFF = 100_000


def diagnose(watch: Watch, incident: Incident) -> None:
    """Raises, having called no model, if it cannot be made now."""
    plant, policy, store = watch.plant, watch.policy, watch.plant.store
    ready_environment(plant, policy, watch.variables)
    claim = claim_for(f"incident {incident.id}", watch.repository.id, policy.config)
    # It only reads, and a runbook that needs an exclusive resource must not wait for a model.
    with plant.capacity.hold(replace(claim, demand=claim.demand.but(exclusive=frozenset()))):
        if plant.stopping.is_set():
            return
        pair, routing = _choose(watch)
        _allowances(watch, incident, pair)
        prompt = bundle("diagnose_incident", "document", policy.snapshot, _sections(watch, latest(store, incident.id)))
        prompt = plant.redactor(policy).text(prompt)
        source, project = incident.release_commit or watch.target.commit, watch.target.project
        commit = project.mirror.fetch(source)
        site = plant.site(f"incident-{incident.id}", project, policy, commit, commit, watch.path)
        attempt = new_attempt(
            store,
            policy,
            pair,
            site,
            prompt,
            id=f"incident-{incident.id}",
            role="diagnose_incident",
            stage="monitoring",
            run=1,
            task_id=None,
            profile="read_only",
            routing=routing,
            source=source,
            inputs={},
        )
        with store.changed:
            attempt = attempt.but(allowances=_allowances(watch, incident, pair))
            update(store, incident.id, lambda i: i.responded("diagnose", "running", attempt=attempt))
        request = request_for(attempt, policy, site, prompt, "document").but(change_id=incident.release_change_id)
        result = run_agent(request, replace(plant.context(policy, plant.stopping), authorize=_only_reading))
        if result.failure:
            back_off(store, pair, request.runner, [result.failure])
        _finish(plant, incident.id, attempt, result, policy.config)


def collect(plant: Plant, incident: Incident) -> None:
    """Take what a diagnosis left when the control plane died. It is not made again."""
    assert incident.attempt
    _finish(plant, incident.id, incident.attempt, collect_agent(plant.work / incident.attempt.site), Config())


def _only_reading(action: Action) -> str | None:
    return None if action.tool in ("read", "list", "search") else "A diagnosis only reads."


def _choose(watch: Watch) -> tuple[Pair, Routing]:
    lineup, key = lineup_for("diagnose_incident", "routine", watch.policy.config)
    availability, passed_over = Availability(watch.plant, watch.policy, watch.variables), list[str]()
    for pair in (lineup.pair, *lineup.fallbacks):
        if not (obstacle := availability.obstacle(pair, "diagnose_incident")):
            usual = Routing(by="route", source=key)
            stand_in = Routing(by="fallback", source=f"{key}.fallbacks", passed_over=tuple(passed_over))
            return pair, stand_in if passed_over else usual
        passed_over.append(f"{pair}: {obstacle}")
    raise Refusal(availability.refusals[0].code if availability.refusals else "quota", " ".join(passed_over))


def _allowances(watch: Watch, incident: Incident, pair: Pair) -> tuple[Allowance, ...]:
    """For each unit, the budget that would be reached first. Raises if one is used up."""
    store, config = watch.plant.store, watch.policy.config
    today = spent_today(store, watch.repository.id, config)
    diagnosing = (i.attempt for i in incidents_of(store, watch.repository.id) if i.attempt and not i.attempt.ended_at)
    promised = [allowance for attempt in diagnosing for allowance in attempt.allowances]

    def allowance(unit: Unit) -> Allowance:
        own, day = (float(getattr(config.budgets, f"{scope}_{unit}")) for scope in ("attempt", "day"))
        own = min(own, watch.bands[incident.band].budget.diagnosis_usd) if unit == "usd" else own
        left = day - getattr(today, unit) - sum(other.left for other in promised if other.unit == unit)
        if left <= 0:
            raise Refusal("budget", f"The budget day_{unit}, {day:g}, is used. Raise it, or wait for tomorrow.")
        scope, limit = ("day", day) if left < own else ("attempt", own)
        return Allowance.model_validate({"scope": scope, "unit": unit, "limit": limit, "left": min(left, own)})

    return tuple(allowance(unit) for unit in UNITS if not (unit == "usd" and runner_of(pair, config).uses_login))


def _sections(watch: Watch, incident: Incident) -> Iterator[Section]:
    store, mirror = watch.plant.store, watch.target.project.mirror
    for path, text in instructions_at(mirror, watch.target.commit).items():
        yield f"The repository's notes for agents: {path}", text
    yield "The incident", account(incident)
    yield "Its band", rule_of(incident)
    yield "The data. A strength above 0 is a signal", text_of(store, incident.data)
    if incident.release_change_id and incident.release_commit:
        released = (c for _, c in calls_on(store, incident.repository_id) if c.purpose == "release")
        before = next((call.replaces for call in released if call.deploys == incident.release_commit), None)
        landing = store.change(incident.release_change_id).landing
        assert landing
        old, new = mirror.fetch(before or landing.base), mirror.fetch(incident.release_commit)
        log = mirror.git("log", "--first-parent", "--max-count=100", "--format=%h %cI %s", f"{old}..{new}")
        yield "The commits of the release before it", log.decode(errors="replace")
        patch = diffs.patch(mirror, old, new)
        cut = f" (its first {_LARGEST_DIFF:,} bytes, of {len(patch):,})" * (len(patch) > _LARGEST_DIFF)
        yield f"What that release changed{cut}", patch[:_LARGEST_DIFF].decode(errors="replace")


def _finish(plant: Plant, incident_id: str, attempt: Attempt, result: AgentResult, config: Config) -> None:
    store, failure = plant.store, result.failure
    output = None if failure else parse_output("document", result.output)
    finished = ended(with_result(store, attempt, result), output, config, now())
    text = store.retain(output.markdown.encode())[0] if isinstance(output, Document) else None
    note = (
        f"It asked instead: {output.question}" if isinstance(output, Question) else failure.message if failure else ""
    )
    state = "done" if text else "failed"
    update(store, incident_id, lambda i: i.responded("diagnose", state, note, attempt=finished, diagnosis=text))
    discard(plant, [attempt.site])
