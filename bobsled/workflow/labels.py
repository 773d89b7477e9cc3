"""How far each control holds, given the environments that a change really ran in."""

from typing import Literal

from bobsled.contracts.change import Change

Label = Literal["enforced", "advisory", "planned"]


def controls(change: Change) -> dict[str, Label]:
    executions = {change.execution, *(attempt.execution for attempt in change.attempts)}
    executions |= {change.candidate.execution} if change.candidate else set()
    # Outside a sandbox an agent is the operator as far as the machine can tell, so it could get round any of these.
    contained: Label = "enforced" if executions == {"sandbox"} else "advisory"
    return {
        "isolation": contained,
        "gates": contained,
        "evidence": contained,
        "independence": contained,
        "time_limits": "enforced",
        "cost_budget": "advisory",
        "policies": "advisory",
        "operator_identity": "advisory",
        "deploy": "planned",
    }
