"""What a workspace needs besides the repository's files, and how its work is committed."""

import re
from string import Formatter
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from bobsled.contracts.settings import ANY_CASE, Patterns, Setting, VariableName

PLACEHOLDERS = ("title", "summary", "change", "task")


def _address(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc:
        raise ValueError("it holds a login; take that out, and name the token's variable in `credential_env`")
    if not parts.hostname or parts.port == 0:
        raise ValueError("it names no host and port to reach")
    return url


class Registry(Setting):
    url: Annotated[str, Field(pattern=r"^https?://\S+$"), AfterValidator(_address)]
    """The registry's address. Only paths under it are sent the token."""
    credential_env: VariableName | None = None
    """The variable that holds the token, which a relay adds outside the sandbox."""
    username: str | None = None
    """With it, the token is sent as this user's password."""
    scheme: Annotated[Literal["bearer", "plain"], ANY_CASE] = "bearer"
    """`plain` sends the token as the whole Authorization header, as cargo does."""

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if self.username is not None and self.scheme == "plain":
            raise ValueError("`username` and `scheme: plain` are two ways to send the token; keep one")
        if (self.username is not None or self.scheme == "plain") and not self.credential_env:
            raise ValueError("add `credential_env`, the name of the variable that holds the token")
        return self


def _with_slashes(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if wrong := [pattern for pattern in patterns if "\\" in pattern or pattern.startswith(("~/", "!"))]:
        raise ValueError(f"write {wrong[0]} as a path from the repository's root, with forward slashes")
    return patterns


class Workspaces(Setting):
    copy_ignored: Annotated[Patterns, AfterValidator(_with_slashes)] = ()
    """Files that git ignores, copied from the user's working copy for builders and checks."""
    skip_submodules: Annotated[Patterns, AfterValidator(_with_slashes)] = ()
    """Submodules whose folders stay empty."""


def _template(text: str) -> str:
    lines = text.strip().splitlines()
    if not lines or "{summary}" in lines[0]:
        raise ValueError("it must begin with a subject line, such as `feat: {title}`")
    known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
    for line in lines:
        try:
            fields = [field[1:] for field in Formatter().parse(line) if field[1] is not None]
        except ValueError:
            raise ValueError(f"{line!r} has a lone brace; write {{{{ or }}}} for one") from None
        if any(name not in PLACEHOLDERS or layout or conversion for name, layout, conversion in fields):
            raise ValueError(f"{line!r} has an unknown placeholder; use {known}")
        if any(name == "summary" for name, *_ in fields) and line.strip() != "{summary}":
            raise ValueError("{summary} must have a line to itself")
        if re.match(r"bobsled-[\w-]*\s*:|---(\s|$)|# -+ >8", line, re.IGNORECASE):
            raise ValueError(f"{line!r} would hide or imitate the trailers that Bobsled adds; remove it")
    return "\n".join(lines)


Template = Annotated[str, AfterValidator(_template)]


class Commits(Setting):
    template: Template = "{title}\n\n{summary}"
    """For a task's commit and for the landing."""
    records_template: Template = "{title}"
    """For the commits that only add records or merge the target in."""
