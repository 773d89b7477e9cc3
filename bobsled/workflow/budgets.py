"""Budgets for money, tokens and time, on an attempt, a change and a day."""

from bobsled.contracts import events as ev
from bobsled.contracts.budgets import UNITS, Allowance, Scope, Spend, Unit
from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.identity import Attempt
from bobsled.errors import InvalidInput
from bobsled.workflow.decision import Decision
from bobsled.workflow.tasks import in_hand


def limit_of(key: str, change: Change, config: Config) -> float:
    """The larger of a person's limit for this change and the config's, so that raising either one counts."""
    return max(change.limits.get(key, 0), float(getattr(config.budgets, key)))


def allowances(change: Change, config: Config, today: Spend, *, on_login: bool) -> tuple[Allowance, ...]:
    """For each unit, the budget that the next attempt would reach first. A login is not billed by use."""
    spent: dict[Scope, Spend] = {
        "change": sum((attempt.spend for attempt in change.attempts), Spend()),
        "day": today,
        "attempt": Spend(),
    }

    at_once = min(len(in_hand(change.tasks)) or 1, config.budgets.max_parallel) if change.stage == "building" else 1

    def allowance(scope: Scope, unit: Unit) -> Allowance:
        limit = limit_of(f"{scope}_{unit}", change, config)
        left = share = limit - getattr(spent[scope], unit)
        if scope != "attempt" and left > 0:
            promised = sum(a.left for other in change.running for a in other.allowances if a.unit == unit)
            share = min(left / at_once, left - promised)
        return Allowance(scope=scope, unit=unit, limit=limit, left=share, shared=share < left)

    units = (unit for unit in UNITS if not (on_login and unit == "usd"))
    return tuple(min((allowance(scope, unit) for scope in spent), key=lambda a: a.left) for unit in units)


def passed_by(attempt: Attempt) -> Allowance | None:
    """The budget that stopped an attempt, or that its last reply went past."""
    kind = attempt.failure.kind if attempt.failure else None
    if kind not in ("budget", "timeout"):
        counted = (allowance for allowance in attempt.allowances if allowance.unit != "minutes")
        return next((a for a in counted if kind is None and getattr(attempt.spend, a.unit) > a.left), None)
    given = [allowance for allowance in attempt.allowances if (allowance.unit == "minutes") == (kind == "timeout")]
    # A task's own, shorter time limit is no budget.
    if kind == "timeout" and any(attempt.spend.minutes < allowance.left for allowance in given):
        return None
    return max(given, key=lambda allowance: getattr(attempt.spend, allowance.unit) / allowance.left, default=None)


def _amount(value: float, unit: Unit) -> str:
    return f"${value:,.2f}" if unit == "usd" else f"{value:,.10g} {unit}"


def block_on_budget(d: Decision, reached: Allowance, task_id: str | None = None, *, kept: bool = False) -> None:
    if reached.shared:
        message = (
            f"Parallel tasks share the budget {reached.key}, and one share is used.{' Its work is kept.' * kept} "
            f"Run `bobsled resume {d.change.id}` to share out what is left."
        )
        d.block("budget", message, task_id=task_id)
        return
    tomorrow = ", or resume it tomorrow" * (reached.scope == "day")
    message = (
        f"The budget {reached.key}, {_amount(reached.limit, reached.unit)}, is used.{' Its work is kept.' * kept} "
        f"Give this change a higher one with `bobsled resume {d.change.id} --budget-{reached.unit} AMOUNT`{tomorrow}."
    )
    d.block("budget", message, budget=reached, task_id=task_id)


def raise_limits(d: Decision, given: dict[Unit, float], reached: Allowance | None) -> None:
    """Record new limits. Each is for the budget that blocked the change, or else for the change's own."""
    limits = {(reached.key if reached and reached.unit == u else f"change_{u}"): value for u, value in given.items()}
    if limits:
        d.emit(ev.LimitRaised(limits=limits))
    new_day = reached is not None and reached.scope == "day" and reached.key not in limits
    if reached and not new_day and limit_of(reached.key, d.change, d.facts.config) <= reached.limit:
        remedy = f"Give more: `bobsled resume {d.change.id} --budget-{reached.unit} AMOUNT`."
        raise InvalidInput(
            "invalid_input", f"It used all of {reached.key}, {_amount(reached.limit, reached.unit)}. {remedy}"
        )
