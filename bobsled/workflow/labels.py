"""How far each control holds, given the environments that a change really ran in."""

from typing import Literal

from bobsled.contracts.change import Change

Label = Literal["enforced", "advisory", "planned"]


def controls(change: Change) -> dict[str, Label]:
    executions = {change.execution, *(attempt.execution for attempt in change.attempts)}
    executions |= {change.candidate.execution} if change.candidate else set()
    # Outside a sandbox an agent is the operator as far as the machine can tell, so it could get round any of these.
    contained: Label = "enforced" if executions == {"sandbox"} else "advisory"
    ended = [attempt for attempt in change.attempts if attempt.outcome == "succeeded"]
    relayed = contained == "enforced" and bool(ended) and all(attempt.model_source == "relay" for attempt in ended)
    priced = all(attempt.cost_usd is not None for attempt in ended)
    return {
        "isolation": contained,
        "gates": contained,
        "evidence": contained,
        "independence": contained,
        "policy_rules": contained,
        "policy_advice": "advisory",
        "time_budget": "enforced",
        # Only the relay counts for itself; elsewhere Bobsled has the runner's word, sometimes only at the end.
        "token_budget": "enforced" if relayed else "advisory",
        "cost_budget": "enforced" if relayed and priced else "advisory",
        "acceptance_mapping": "advisory",
        "operator_identity": "advisory",
        "deploy": "planned",
    }
