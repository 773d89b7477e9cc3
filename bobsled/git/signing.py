"""Signs a commit of the mirror as the user's git settings say. Git does the signing, so every format works."""

import os
from pathlib import Path

from bobsled.contracts.identity import Person
from bobsled.git.command import GitError, run_git, text_of

_SECONDS = 60
# How a signing program finds its agent, its keys and a screen on which to ask for a passphrase.
_SESSION = (
    *("SSH_AUTH_SOCK", "GNUPGHOME", "USER", "TMPDIR"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
)


def signs_commits(repository: Path) -> bool:
    asked = ("config", "--type=bool", "--default=false", "commit.gpgSign")
    return text_of(run_git(repository, *asked, user_config=True)) == "true"


def signed_commit(repository: Path, mirror: Path, tree: str, parents: list[str], message: bytes, author: Person) -> str:
    """The user is the committer: a host accepts a signature only from the committer's key."""
    env = {name: os.environ[name] for name in _SESSION if name in os.environ}
    env |= {"GIT_OBJECT_DIRECTORY": str(mirror / "objects"), "GIT_AUTHOR_EMAIL": author.email}
    env |= {"GIT_AUTHOR_NAME": author.name}
    lineage = (word for parent in parents for word in ("-p", parent))
    command = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", *lineage, tree)
    try:
        return text_of(run_git(repository, *command, stdin=message, env=env, user_config=True, timeout=_SECONDS))
    except GitError as error:
        raise GitError(
            f"Your git settings ask for signed commits, and signing failed: {' '.join(error.message.split())}\n"
            "Bobsled has no terminal to ask for a passphrase on. Unlock the key (`ssh-add`, or sign one commit with "
            "gpg), and if its agent is newer than the control plane, run `bobsled stop`. "
            "To commit unsigned in this repository, run `git config commit.gpgSign false`."
        ) from None
