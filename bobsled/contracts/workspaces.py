"""What a workspace needs besides the repository's files, and how its work is committed."""

from typing import Annotated

from pydantic import Field

from bobsled.contracts.settings import Patterns, Setting, VariableName


class Registry(Setting):
    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    credential_env: VariableName | None = None


class Workspaces(Setting):
    copy_ignored: Patterns = ()


class Commits(Setting):
    template: str | None = None
