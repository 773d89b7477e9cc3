"""Every endpoint of the fake."""

from tests.support.github import pull_endpoints, release_endpoints, repository_endpoints  # noqa: F401
from tests.support.github.routing import ROUTES, Request

__all__ = ["ROUTES", "Request"]
