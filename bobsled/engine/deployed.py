"""What the journal of effects says is deployed where, and the way back from it."""

from dataclasses import dataclass

from bobsled.contracts.effects import Effect
from bobsled.contracts.releases import RunbookCall
from bobsled.engine import effects
from bobsled.engine.store import Store

Run = tuple[Effect, RunbookCall]


def calls_on(store: Store, repository_id: str, target: str | None = None) -> list[Run]:
    """Oldest first."""
    return [
        (effect, call)
        for effect in effects.effects_of(store, repository_id)
        if isinstance(call := effect.action, RunbookCall) and target in (None, call.invocation.target)
    ]


def moves_in(runs: list[Run]) -> list[Run]:
    """The releases and rollbacks that took effect, or may have in part."""
    return [(effect, call) for effect, call in runs if call.purpose != "remedy" and effect.state != "absent"]


@dataclass(frozen=True)
class Deployed:
    runs: list[Run]
    stack: list[str]
    """The live commit last, and before it those that rollbacks would return to."""

    @property
    def live(self) -> str | None:
        return self.stack[-1] if self.stack else None

    @property
    def way_back(self) -> tuple[str | None, list[str]]:
        """What a rollback would leave, and what it could return to, the nearest last."""
        for effect, call in reversed(moves_in(self.runs)):
            if effect.state == "completed":
                break
            if call.purpose == "release":
                # It failed midway, so the way back leads to what was deployed last.
                return call.deploys, self.stack
        return self.live, self.stack[:-1]


def deployed(store: Store, repository_id: str, target: str) -> Deployed:
    runs, stack = calls_on(store, repository_id, target), dict[str, None]()
    for effect, call in moves_in(runs):
        if effect.state == "completed":
            while call.deploys in stack or (stack and call.deploys is None):
                stack.popitem()
            stack |= dict.fromkeys(filter(None, [call.deploys]))
    return Deployed(runs, list(stack))
