"""Programs that tests need and that a machine may lack."""

import os

import pytest


def require(present: bool, program: str, install: str) -> None:
    """Skip with the install command; in CI, where nothing may be skipped this way, fail."""
    if present:
        return
    message = f"{program} is missing. Install it with: {install}"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)
