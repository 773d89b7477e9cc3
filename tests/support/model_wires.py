"""A raw tool call, for scripts."""

from bobsled.evals.scripted.steps import Call

__all__ = ["Call"]
