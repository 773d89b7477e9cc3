"""One repository on GitHub, as one sign-in sees it."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bobsled.broker.github.errors import Rejected
from bobsled.broker.github.location import Location, locate
from bobsled.broker.github.transport import Api, Json
from bobsled.contracts.github import GitHubSettings


class GitHub:
    def __init__(self, settings: GitHubSettings, location: Location, variables: Mapping[str, str]) -> None:
        self.settings = settings
        self.location = location
        self.repository = location.repository
        self.owner, self.name = self.repository.split("/")
        self.api = Api(settings, variables)

    def path(self, *parts: object) -> str:
        """An address in the API, under this repository."""
        return "/".join(["repos", self.repository, *(quote(str(part)) for part in parts)])

    @cached_property
    def login(self) -> str:
        """Who Bobsled is to GitHub."""
        try:
            return str(self.api.get("user")["login"])
        except Rejected as error:
            if error.status != 403:
                raise
        # An app's installation token is no user.
        return f"{self.api.query('query { viewer { login } }')['viewer']['login'].removesuffix('[bot]')}[bot]"

    def can_write(self, login: str) -> bool:
        found = self.api.get_or_none(self.path("collaborators", login, "permission"))
        return bool(found) and found["permission"] in ("admin", "write")

    def members(self, organization: str, team: str) -> tuple[str, ...] | None:
        """In lower case. None if this sign-in cannot see the team."""
        try:
            listed = self.api.pages(f"orgs/{quote(organization)}/teams/{quote(team)}/members")
            return tuple(member["login"].lower() for member in listed)
        except Rejected as error:
            if error.status not in (403, 404):
                raise
            return None

    def simulation(self) -> str | None:
        """Why what was seen so far must be labelled simulated, or None if GitHub itself answered."""
        return self.api.simulation() or ("the remote is a folder" if self.location.is_local else None)

    def ask(self, fields: str, declared: str, **variables: object) -> Any:
        """Query GraphQL for fields of this repository."""
        head = f"query($owner: String!, $name: String!, {declared})"
        text = f"{head} {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
        return self.api.query(text, owner=self.owner, name=self.name, **variables)["repository"]


def connect(settings: GitHubSettings, working_copy: Path, variables: Mapping[str, str]) -> GitHub:
    """Sends no request. `variables` holds PATH, HOME and the like, and the token if the settings name one."""
    return GitHub(settings, locate(settings, working_copy), variables)


def login_of(user: Json | None) -> str:
    """GitHub shows a deleted account as ghost."""
    return str(user["login"]) if user else "ghost"


def time_of(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
