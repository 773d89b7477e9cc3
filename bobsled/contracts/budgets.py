"""What work has used, in the three units that budgets limit."""

from typing import Literal

from bobsled.contracts.base import Record

Unit = Literal["usd", "tokens", "minutes"]
Scope = Literal["attempt", "change", "day"]
UNITS: tuple[Unit, ...] = ("usd", "tokens", "minutes")


class Spend(Record):
    usd: float = 0
    """Only what is billed by use and is known: a login's estimate is not in it."""
    tokens: float = 0
    minutes: float = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(usd=self.usd + other.usd, tokens=self.tokens + other.tokens, minutes=self.minutes + other.minutes)


class Allowance(Record):
    """One budget, and how much of it is left."""

    scope: Scope
    unit: Unit
    limit: float
    left: float
    shared: bool = False
    """`left` is only one attempt's share, since other tasks spend at the same time."""

    @property
    def key(self) -> str:
        return f"{self.scope}_{self.unit}"
