"""Model names as vendors, gateways and clouds spell them, and what a model's tokens cost."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from bobsled.contracts.attempts import Usage
from bobsled.contracts.config import Price

_RELEASE = re.compile(r"(?:[-@]\d{4}-?\d\d-?\d\d)?(?:-v\d+(?::\d+)?)?(?:\[\w+\])?$")


def bare_names(model: str) -> list[str]:
    """The name, and what is left of it after each prefix such as `openai/`, `us.anthropic.` or `databricks-`."""
    name = model.lower()
    prefixes = re.finditer(r"[/.:]|--|^(?:databricks|azure|bedrock|vertex|anthropic|openai)[-_]", name)
    return [name, *(name[prefix.end() :] for prefix in prefixes)]


def spellings(model: str) -> list[str]:
    """Its bare names, with and without its release date."""
    return [name for bare in bare_names(model) for name in (bare, _RELEASE.sub("", bare, count=1))]


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """The first entry whose glob names the model, with or without its release date."""
    names = spellings(model)
    return next((price for glob, price in prices.items() if any(fnmatchcase(n, glob.lower()) for n in names)), None)


def estimate(model: str, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    """The cost at list prices. None, never 0, when the price or the token counts are unknown."""
    price = price_of(model, prices)
    if price is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    parts = (
        (max(usage.input_tokens - read - written, 0), price.input),
        (read, price.input if price.cache_read is None else price.cache_read),
        (written, price.input if price.cache_write is None else price.cache_write),
        (usage.output_tokens, price.output),
    )
    return sum(tokens * rate for tokens, rate in parts) / 1_000_000
