"""Whether a person has allowed something, and whether what they allowed it on still stands."""

from collections.abc import Iterable

from bobsled.contracts import events as ev
from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.effects import Capability, Grant
from bobsled.contracts.evidence import Binding
from bobsled.contracts.github import MergeMethod
from bobsled.contracts.github_protection import Protection
from bobsled.engine.availability import account_of
from bobsled.engine.store import Store
from bobsled.errors import Refusal
from bobsled.workflow.routing import runner_of

_BOUND = ("policy", "recipe", "environment")


def grants_of(store: Store, repository_id: str) -> dict[str, Grant]:
    found = (entry.grant for entry in store.entries(ev.GrantMoved).values())
    return {grant.name: grant for grant in found if grant.repository_id == repository_id}


def lapses(grant: Grant, binding: Binding, bound: Iterable[str] = _BOUND) -> list[str]:
    return [name for name in bound if getattr(grant, name) != getattr(binding, name)]


def require_grant(
    store: Store, repository_id: str, capability: Capability, *bindings: Binding, bound: Iterable[str] = _BOUND
) -> Grant:
    """One of the bindings must be the one that it was given on."""
    grant = grants_of(store, repository_id).get(capability)
    if grant is None or grant.revoked:
        cause = (
            f"The grant to {capability} was revoked." if grant else f"Bobsled has no grant to {capability} on GitHub."
        )
    elif all(changed := [lapses(grant, binding, bound) for binding in bindings]):
        cause = f"The grant to {capability} has lapsed: the {' and '.join(changed[0])} changed since it was given."
    else:
        return grant
    raise Refusal("grant", f"{cause} Give one with `bobsled grant {capability}`.")


def require_live_trials(store: Store, config: Config) -> None:
    trials = {trial["account"]: trial for trial in store.latest("trials", "account")}
    for pair in config.pairs():
        runner = runner_of(pair, config)
        if (trial := trials.get(account_of(pair.runner, runner))) is None:
            lack = "has had no trial"
        elif trial["simulated"] or runner.simulated:
            lack = "is simulated" if runner.simulated else "had a simulated trial"
        elif not trial["passed"]:
            lack = "failed its trial"
        else:
            continue
        remedy = f"Run `bobsled trial {pair.runner}` against its real model."
        raise Refusal("grant", f"Merging and releasing need a live trial, and {pair.runner} {lack}. {remedy}")


def require_live_work(change: Change) -> None:
    if change.simulated:
        raise Refusal("grant", "A simulated agent took part in it, and no grant covers that.")


def require_protection(present: Protection, method: MergeMethod | None, grant: Grant | None = None) -> None:
    if grant and grant.protection:
        weaker = list(present.weakened_since(grant.protection))
        weaker += ["it was given on a simulated GitHub"] * bool(grant.protection.simulated and not present.simulated)
        if weaker:
            remedy = f"Restore the protection, or accept it with `bobsled grant {grant.capability}`."
            raise Refusal("grant", f"The grant to {grant.capability} has lapsed: {'; '.join(weaker)}. {remedy}")
    if shortcomings := present.shortcomings(method):
        raise Refusal("grant", f"Merging and releasing need GitHub's own protection. {' '.join(shortcomings)}")
