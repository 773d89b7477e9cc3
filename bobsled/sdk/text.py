"""Moved to `bobsled.text`."""

from bobsled.text import inert, inert_log

__all__ = ["inert", "inert_log"]
