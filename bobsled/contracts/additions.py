"""How a stored record gains a field."""

from pydantic import Field


def added[Value](default: Value) -> Value:
    """The default of a field that older records lack. It is never written, so they keep their bytes and digests."""
    return Field(default, exclude_if=lambda value: value == default)
