"""Importing eval results."""

from collections.abc import Callable

OPERATIONS: tuple[Callable[..., object], ...] = ()
