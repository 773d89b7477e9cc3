"""Mining, listing and running eval suites."""

from collections.abc import Callable

OPERATIONS: tuple[Callable[..., object], ...] = ()
