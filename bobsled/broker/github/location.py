"""Which repository on GitHub a working copy belongs to, and how git reaches it."""

import re
from dataclasses import dataclass
from pathlib import Path

from bobsled.contracts.github import GitHubSettings
from bobsled.contracts.github_address import Address, address_of, repository_name
from bobsled.errors import InvalidInput
from bobsled.git.command import run_git, text_of


@dataclass(frozen=True)
class Location:
    repository: str
    url: str
    """For git. It holds no credential."""
    is_local: bool


def _is_on(address: Address, host: str) -> bool:
    # People with two accounts name the host github.com-work in their ssh config.
    alias = address.scheme == "ssh" and re.fullmatch(rf"{re.escape(host)}[-_][\w-]+", address.host)
    return address.host == host or bool(alias)


def locate(settings: GitHubSettings, working_copy: Path) -> Location:
    remote = settings.remote
    url = text_of(run_git(working_copy, "remote", "get-url", "--", remote, user_config=True, allow=(0, 2, 128)))
    if not url:
        raise InvalidInput("config", f"{working_copy} has no remote {remote}. Add it, or set github.remote.")
    if not (address := address_of(url)):
        if not settings.repository:
            remedy = "Set github.remote to one that is, or github.repository to OWNER/NAME."
            raise InvalidInput("config", f"The remote {remote} is a folder, and not on GitHub. {remedy}")
        return Location(settings.repository, url if "://" in url else str(working_copy / url), is_local=True)
    if not _is_on(address, settings.host) and not (address.scheme == "ssh" and settings.repository):
        remedy = "For GitHub Enterprise, set github.host. For an ssh alias, set github.repository to OWNER/NAME."
        raise InvalidInput("config", f"The remote {remote} is on {address.host}, not {settings.host}. {remedy}")
    try:
        named = repository_name(address.path)
    except ValueError:
        remedy = f"Correct it with `git remote set-url {remote} URL`."
        raise InvalidInput("config", f"The URL of the remote {remote} does not end in OWNER/NAME. {remedy}") from None
    if settings.repository and settings.repository.lower() != named.lower():
        problem = f"github.repository is {settings.repository}, but the remote {remote} is {named}"
        raise InvalidInput("config", f"{problem}. Bobsled pushes where it opens pull requests: make them agree.")
    return Location(named, address.url, is_local=False)
