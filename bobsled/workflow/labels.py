"""How far each control holds: for a change, by what it really ran in; for a repository, by its config."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.environments import ISOLATING, Label
from bobsled.contracts.names import GateRole
from bobsled.contracts.policies import PolicyFile

_OPERATOR = "the operator"
_CONTROLS: dict[str, tuple[GateRole | None, str]] = {
    "isolation": (None, "Agents, set-up and checks run in a sandbox, with no credentials."),
    "gates": (None, "Only a person's approval of the current digest passes a gate."),
    "evidence": ("code_owner", "Checks must pass on the exact merge candidate."),
    "independence": ("code_owner", "A high-risk change's reviewer differs from its authors in runner and family."),
    "policy_rules": ("code_owner", "Protected paths, the plan's paths and policies' rules are put to every diff."),
    "policy_advice": (None, "Prompts and vendor files tell agents what is expected."),
    "time_budget": (None, "An attempt is stopped when its time is used."),
    "token_budget": (None, "Counted at the relay for API keys; otherwise taken from the runner."),
    "cost_budget": (None, "Holds where the relay counts the tokens and the price is known."),
    "acceptance_mapping": (None, "The verify role says which criteria the receipts prove."),
    "operator_identity": (None, "Read from git's settings and the OS, and not authenticated."),
    "deploy": ("release_manager", "A runbook runs only on a release manager's approval, rollback or grant."),
}
_WHERE_SET = {
    "cpu_limit": "A command gets no more cores than its environment's `cpu`.",
    "memory_limit": "A command is killed once it passes its environment's `memory_mb`.",
    "process_limit": "A command runs no more than its environment's `max_processes`.",
    "network_isolation": "srt leaves the machine's loopback open, and sbx's network policy is sbx's own.",
}
"""Listed only where an environment gives them a label."""
_WEAKEST_FIRST: tuple[Label, ...] = ("planned", "advisory", "enforced")


class Control(NamedTuple):
    name: str
    label: Label
    owner: str
    about: str
    is_policy: bool = False


def _labels(*, sandboxed: bool, relayed: bool, priced: bool) -> dict[str, Label]:
    # Outside a sandbox an agent is the operator as far as the machine can tell, so it could get round any of these.
    holds = dict.fromkeys(("isolation", "gates", "evidence", "independence", "policy_rules", "deploy"), sandboxed)
    holds |= {
        "time_budget": True,
        "token_budget": sandboxed and relayed,
        "cost_budget": sandboxed and relayed and priced,
    }
    return {name: "enforced" if holds.get(name) else "advisory" for name in _CONTROLS}


def _weakest(given: Iterable[Mapping[str, Label]]) -> dict[str, Label]:
    pairs = {pair for labels in given for pair in labels.items()}
    return {name: label for name in _WHERE_SET for label in reversed(_WEAKEST_FIRST) if (name, label) in pairs}


def controls(change: Change) -> dict[str, Label]:
    executions = {change.execution, *(attempt.execution for attempt in change.attempts)}
    executions |= {change.candidate.execution} if change.candidate else set()
    ended = [attempt for attempt in change.attempts if attempt.outcome == "succeeded"]
    labels = _labels(
        sandboxed=executions <= ISOLATING,
        relayed=bool(ended) and all(attempt.model_source == "relay" for attempt in ended),
        priced=all(attempt.cost_usd is not None for attempt in ended),
    )
    if change.outer and change.outer.queue == "advisory":
        # The merge queue puts it on a later base, and runs none of Bobsled's checks there.
        labels["evidence"] = "advisory"
    return labels | _weakest(run.labels for run in (*change.attempts, change.candidate) if run)


def repository_controls(config: Config, policies: Mapping[str, PolicyFile], *, priced: bool) -> Iterator[Control]:
    runners = [runner for pair in config.pairs() if (runner := config.runner(pair.runner))]
    relayed = bool(runners) and all(runner.kind != "command" and not runner.uses_login for runner in runners)
    environments = [config.environment(), *config.environments.values()]
    sandboxed = all(environment.execution in ISOLATING for environment in environments)
    labels = _labels(sandboxed=sandboxed, relayed=relayed, priced=priced)

    def holders(role: GateRole | None) -> str:
        return ", ".join(config.roles.get(role, ()) if role else ()) or _OPERATOR

    for name, policy in policies.items():
        label = labels["policy_rules" if policy.rule else "policy_advice"]
        yield Control(name, label, ", ".join(policy.owner) or holders("code_owner"), policy.wording(), is_policy=True)
    for name, (role, about) in _CONTROLS.items():
        yield Control(name, labels[name], holders(role), about)
    for name, label in _weakest(environment.labels for environment in environments).items():
        yield Control(name, label, _OPERATOR, _WHERE_SET[name])
