"""The doctor's look at what a workspace takes from the user's clone: submodules, Git LFS content and a signing key."""

from collections.abc import Iterator
from pathlib import Path

from bobsled.contracts.config import Config
from bobsled.contracts.paths import matches
from bobsled.git import lfs
from bobsled.git.command import paths_of, run_git, text_of
from bobsled.git.signing import signs_commits
from bobsled.git.user_repository import UserRepository
from bobsled.git.working_copy import submodule_repository
from bobsled.onboarding.findings import Finding
from bobsled.onboarding.machine import Machine

_GITLINK = "160000"
_SIGNERS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}


def submodules(root: Path, config: Config) -> Iterator[Finding]:
    entries = (entry.partition("\t") for entry in paths_of(run_git(root, "ls-files", "-z", "-s", user_config=True)))
    pinned = {path: fields.split()[1] for fields, _, path in entries if fields.startswith(_GITLINK)}
    needed = {path: commit for path, commit in pinned.items() if not matches(path, config.workspaces.skip_submodules)}
    if lacking := [path for path, commit in needed.items() if not _has(submodule_repository(root, path), commit)]:
        remedy = "Fetch it or, if nothing needs it, list it under `workspaces.skip_submodules`."
        message = f"Your clone lacks the pinned commit of {', '.join(lacking)}. {remedy}"
        yield Finding("submodules", "problem", message, "git submodule update --init --recursive")
    elif needed:
        yield Finding("submodules", "ok", ", ".join(needed))


def _has(clone: Path | None, commit: str) -> bool:
    return clone is not None and UserRepository(clone).resolve(commit) is not None


def large_files(root: Path, machine: Machine) -> Iterator[Finding]:
    if not (paths := paths_of(run_git(root, "ls-files", "-z", ":(attr:filter=lfs)", user_config=True))):
        return
    store = lfs.Store.of(root)
    pointers = ((path, lfs.pointed_at(root / path)) for path in paths)
    if not machine.has("git-lfs"):
        remedy = "Install it with `sudo apt-get install git-lfs` or `brew install git-lfs`, then run `git lfs pull`."
        yield Finding("lfs", "problem", f"{paths[0]} is stored in Git LFS, and git-lfs is not on PATH. {remedy}")
    elif absent := next((path for path, digest in pointers if digest and not store.has(digest)), None):
        yield Finding("lfs", "problem", f"Your clone has only a pointer for {absent}.", "git lfs pull")
    else:
        yield Finding("lfs", "ok", f"Files in Git LFS: {len(paths)}.")


def signing(root: Path, machine: Machine) -> Iterator[Finding]:
    """Nothing is signed here, since that could ask for a passphrase and would write an object."""

    def setting(name: str, *options: str) -> str:
        return text_of(run_git(root, "config", *options, "--default=", name, user_config=True))

    if not signs_commits(root):
        return
    kind, key = setting("gpg.format") or "openpgp", setting("user.signingKey", "--type=path")
    named = setting(f"gpg.{kind}.program", "--type=path") or (
        kind == "openpgp" and setting("gpg.program", "--type=path")
    )
    program = named or _SIGNERS.get(kind, kind)
    is_file = kind == "ssh" and key and not key.startswith(("key::", "ssh-"))
    if not machine.has(program):
        problem = f"{program} is not on PATH. Install it"
    elif kind == "ssh" and not (key or setting("gpg.ssh.defaultKeyCommand")):
        problem = "no key is named. Run `git config user.signingKey FILE`"
    elif is_file and not (root / key).is_file():
        problem = f"the key {key} is missing. Correct user.signingKey"
    else:
        yield Finding("signing", "ok", f"Commits are signed with {program}. Keep the key unlocked: Bobsled cannot ask.")
        return
    message = f"Git is set to sign commits, and {problem}, or run `git config commit.gpgSign false`."
    yield Finding("signing", "problem", message)
