"""Token counts, in any provider's or CLI's words."""

from collections.abc import Iterable
from typing import TypeGuard

from bobsled.contracts.attempts import Usage

_CACHE_READ = ("cache_read_input_tokens", "cached_input_tokens", "cached_tokens", "cache_read_tokens")
_CACHE_WRITE = ("cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens")
_DETAILS = ("input_tokens_details", "prompt_tokens_details")


def usage_of(report: object) -> Usage:
    """Input includes what was read from a cache or written to one."""
    counts = dict(report) if isinstance(report, dict) else {}
    for name in _DETAILS:
        counts |= counts[name] if isinstance(counts.get(name), dict) else {}

    def first(*names: str) -> int | None:
        return next((int(count) for name in names if _is_count(count := counts.get(name))), None)

    # Only Anthropic leaves the cached kinds out of its input.
    in_parts = _total(map(first, ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")))
    return Usage(
        input_tokens=in_parts if first("prompt_tokens") is None else first("prompt_tokens"),
        output_tokens=first("output_tokens", "completion_tokens"),
        cache_read_tokens=first(*_CACHE_READ),
        cache_write_tokens=first(*_CACHE_WRITE),
    )


def _is_count(value: object) -> TypeGuard[int | float]:
    # Some gateways write 12.0.
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1 << 48 and not value % 1


def summed(usages: Iterable[Usage]) -> Usage:
    each = list(usages)
    return Usage(**{name: _total(getattr(usage, name) for usage in each) for name in Usage.model_fields})


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
