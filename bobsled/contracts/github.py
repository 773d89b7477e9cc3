"""A repository on GitHub, and what GitHub says of it."""

from bobsled.contracts.settings import Setting


class GitHubSettings(Setting):
    remote: str = "origin"
