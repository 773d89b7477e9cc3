"""A control band: the rule that watches a metric, and what a breach of it may set off."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from bobsled.contracts.settings import ANY_CASE, Amount, Count, Name, Rate, Setting, Words

Rule = Literal["default", "fixed", "3sigma", "western-electric", "ewma", "cusum"]
Tier = Literal["log", "diagnose", "propose", "runbook"]
RULES: tuple[Rule, ...] = get_args(Rule)
TIERS: tuple[Tier, ...] = get_args(Tier)
"""From the least that a breach may set off to the most."""

_CHARTS = ("3sigma", "western-electric", "ewma", "cusum")
_RULES_OF_KEY = {
    "min": ("fixed",),
    "max": ("fixed",),
    "baseline": ("default", *_CHARTS),
    "margin": ("default",),
    "center": _CHARTS,
    "sigma": _CHARTS,
    "weight": ("ewma",),
    "slack": ("cusum",),
    "threshold": ("cusum",),
}
_Number = Annotated[float, Field(allow_inf_nan=False)]
_Strength = Annotated[float, Field(ge=1, allow_inf_nan=False)]
_Minutes = Annotated[float, Field(ge=0, le=366 * 24 * 60)]


def _any_breach(value: object) -> object:
    return {value.lower(): 1} if isinstance(value, str) else value


def _named(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class BandBudget(Setting):
    incidents_per_day: Count = 3
    """Further incidents in a UTC day are only logged."""
    diagnosis_usd: Amount = 2
    """For the diagnosis of one incident."""


class BandRunbook(Setting):
    name: Name
    """A name under the config's `runbooks`."""
    arguments: Words = ()
    """Added to its command."""


class Band(Setting):
    metric: Annotated[str, Field(min_length=1)]
    """The name of the metric that it watches."""
    rule: Annotated[Rule, ANY_CASE] = "default"
    """What decides that a point is a signal."""
    direction: Annotated[Literal["both", "above", "below"], ANY_CASE] = "both"
    """The side that it watches."""
    baseline: Annotated[Count, Field(ge=2)] = 100
    """How many points, from the first, are taken as normal and not judged."""
    cooldown_minutes: _Minutes = 60
    """How long an incident stays open after its last signal."""
    stale_minutes: Annotated[_Minutes, Field(gt=0)] | None = None
    """How long a silence means that data is missing. By default it follows the metric's own pace."""
    tiers: Annotated[dict[Tier, _Strength], BeforeValidator(_any_breach)] = {}
    """The strength at which each tier starts; 1 is any breach. Below them all, a breach is logged."""
    runbook: Annotated[BandRunbook, BeforeValidator(_named)] | None = None
    """What the `runbook` tier runs. With no arguments, it may be written as just the name."""
    budget: BandBudget = Field(default_factory=BandBudget)
    """Limits on what its incidents set off."""
    min: _Number | None = None
    """For `fixed`: the lower limit."""
    max: _Number | None = None
    """For `fixed`: the upper limit."""
    margin: Amount = 0.4
    """For `default`: how far the limits lie beyond the usual extremes."""
    center: _Number | None = None
    """For a control chart: replaces the baseline's mean."""
    sigma: Amount | None = None
    """For a control chart: replaces the baseline's deviation."""
    weight: Annotated[float, Field(gt=0, le=1)] = 0.2
    """For `ewma`: the weight of the newest point."""
    slack: Rate = 0.5
    """For `cusum`: the drift that is ignored, in sigmas."""
    threshold: Amount = 5
    """For `cusum`: the sum that signals, in sigmas."""

    @property
    def points_to_learn(self) -> int:
        given = self.rule == "fixed" or (self.center is not None and self.sigma is not None)
        return 0 if given else self.baseline

    def tiers_reached(self, strength: float) -> list[Tier]:
        """From the least. Only `log` needs no mention in `tiers`."""
        return ["log", *(tier for tier in TIERS[1:] if tier in self.tiers and strength >= self.tiers[tier])]

    @model_validator(mode="after")
    def _keys_suit_the_rule(self) -> Self:
        for key, rules in _RULES_OF_KEY.items():
            if self.rule not in rules and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` needs `rule: {' or '.join(rules)}`, and this band's rule is {self.rule}")
        if self.rule == "fixed":
            needed = {"both": (self.min, self.max), "above": (self.max,), "below": (self.min,)}[self.direction]
            if all(limit is None for limit in needed):
                raise ValueError("`rule: fixed` needs `min` or `max`, on the side that `direction` watches")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    @model_validator(mode="after")
    def _tiers_can_be_reached(self) -> Self:
        strengths = [self.tiers[tier] for tier in TIERS if tier in self.tiers]
        if strengths != sorted(strengths):
            raise ValueError(f"in `tiers`, strengths may not fall in the order {', '.join(TIERS)}")
        if ("runbook" in self.tiers) != (self.runbook is not None):
            raise ValueError("the `runbook` tier and the `runbook` key, which names what to run, need each other")
        return self


class BandsFile(Setting):
    bands: dict[Name, Band] = {}
    """Each watches one metric with one rule."""
