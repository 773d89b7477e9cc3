"""Runs git with no hooks, no prompts, no inherited repository and a time limit."""

import errno
import os
import subprocess
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import IO

from bobsled.errors import Refusal

_TIME_LIMIT_SECONDS = 600
_INERT = ("core.hooksPath=/dev/null", "core.fsmonitor=false")
_NO_UPKEEP = ("gc.auto=0", "maintenance.auto=false")
# Packing locks each ref for a moment, which on a busy machine outlasts the tenth of a second that git would wait.
_PATIENT = ("core.filesRefLockTimeout=10000",)
# Git 3 is to change both defaults. The mirror is bare, and a checkout's git folder is laid out by hand.
_OWN = ("safe.bareRepository=all", "init.defaultRefFormat=files")
_USER_SETTINGS = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class GitError(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__("repository", message)


def run_git(
    directory: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    user_config: bool = False,
    upkeep: bool = False,
    allow: Container[int] = (0,),
    timeout: float = _TIME_LIMIT_SECONDS,
    stdout: IO[bytes] | int = subprocess.PIPE,
    pass_fds: tuple[int, ...] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `directory`. Only the user's own repository is run with `user_config`.

    Git packs nothing of its own accord, unless `upkeep` leaves that to the repository's settings.
    """
    if user_config:
        settings = {name: os.environ[name] for name in _USER_SETTINGS if name in os.environ}
    else:
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    fixed = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0"}
    overrides = (*_INERT, *_PATIENT, *(() if upkeep else _NO_UPKEEP), *(() if user_config else _OWN))
    argv = ["git", "-C", str(directory), *configured(*overrides), *args]
    environment = {"PATH": os.environ.get("PATH", os.defpath), **fixed, **settings, **(env or {})}
    try:
        done = subprocess.run(
            argv,
            input=stdin,
            env=environment,
            stdout=stdout,
            stderr=subprocess.PIPE,
            timeout=timeout,
            pass_fds=pass_fds,
        )
    except FileNotFoundError:
        raise GitError("git is not on PATH. Install git 2.38 or later.") from None
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise
        raise GitError(f"git {_verb(args)} cannot be given {len(args):,} names at once. Split the change.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git {_verb(args)} did not finish within {timeout:g} seconds in {directory}.") from None
    if done.returncode not in allow:
        raise GitError(f"git {_verb(args)} failed in {directory}: {done.stderr.decode(errors='replace').strip()}")
    return done


def configured(*settings: str) -> tuple[str, ...]:
    return tuple(word for setting in settings for word in ("-c", setting))


def _verb(args: tuple[str, ...]) -> str:
    return next((word for word in args if not word.startswith("-") and "=" not in word), args[0])


def text_of(done: subprocess.CompletedProcess[bytes]) -> str:
    return os.fsdecode(done.stdout).strip()


def paths_of(done: subprocess.CompletedProcess[bytes]) -> tuple[str, ...]:
    """The entries of `-z` output."""
    return tuple(os.fsdecode(entry) for entry in done.stdout.split(b"\0") if entry)


def joined(paths: Iterable[str]) -> bytes:
    """For `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
