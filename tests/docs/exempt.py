"""The manual's commands that cannot run in a test, and why. Their `bobsled` arguments are still parsed."""

import os
import re

_REASONS = {
    r"^sudo ": "It needs root, and changes the machine.",
    r"^make test\b": "It is what runs this test.",
    r"^bobsled runners login ": "It needs a vendor's account. A scene may put a dummy sign-in in its place.",
    r"^bobsled trial --environment container": "It needs a container engine.",
    r"^gh variable set ": "It needs GitHub itself: the simulated one has only what Bobsled calls.",
}
if not os.environ.get("BOBSLED_SOAK"):
    _REASONS[r" -m scripts\.keep_fixture "] = "It tells a long story of many changes, so only `make soak` runs it."


def exemption(command: str) -> str | None:
    return next((reason for pattern, reason in _REASONS.items() if re.search(pattern, command)), None)
