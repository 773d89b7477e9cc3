"""SSH signatures: what is signed, signing it with the person's own key, and checking it against the signers."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from datetime import MAXYEAR, UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bobsled.contracts.base import canonical_json
from bobsled.contracts.identity import Person
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.command import run_git, text_of
from bobsled.project.signers import Signers

NAMESPACE = "bobsled-approval"
_VERIFY_SECONDS, _FIRST_YEAR = 30, 1970


class Statement(NamedTuple):
    person: Person
    text: str


def statement(person: Person, kind: str, **said: object) -> Statement:
    return Statement(person, canonical_json({"kind": kind, "name": person.name, "email": person.email, **said}))


def approval_statement(change_id: str, gate_digest: str, person: Person, queued: bool) -> Statement:
    return statement(person, "approval", change=change_id, digest=gate_digest, queued=queued)


def _ssh_keygen(
    verb: str, *args: str | Path, env: Mapping[str, str], stdin: bytes | None, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    """With `stdin` it has no terminal, and so cannot ask for a passphrase."""
    argv, detached = ["ssh-keygen", "-Y", verb, "-n", NAMESPACE, *args], stdin is not None
    try:
        return subprocess.run(
            argv, input=stdin, env=env, capture_output=True, start_new_session=detached, timeout=timeout
        )
    except FileNotFoundError:
        raise Refusal("environment", "Signatures need ssh-keygen on PATH. Install OpenSSH 8.9 or later.") from None


def configured_key(repository: Path) -> str:
    """The key with which git signs this person's commits, if it is an SSH key."""
    kind, key = (
        text_of(run_git(repository, "config", "--get", name, user_config=True, allow=(0, 1)))
        for name in ("gpg.format", "user.signingKey")
    )
    if kind == "ssh" and key:
        return key
    remedy = "Name it with --key FILE, or set `git config gpg.format ssh` and `git config user.signingKey FILE`."
    raise InvalidInput("usage", f"Git names no SSH key to sign with. {remedy}")


def sign(said: Statement, key: str, *, may_ask: bool) -> str:
    """`key` is a private key's file, or the public half (a file, or git's `key::` form) of a key in the agent."""
    with tempfile.TemporaryDirectory() as folder:
        message, key_file = Path(folder, "statement"), Path(os.path.expanduser(key))  # noqa: PTH111 (it must not raise)
        message.write_bytes(said.text.encode())
        if key.startswith("key::"):
            (key_file := Path(folder, "key.pub")).write_text(key.removeprefix("key::"))
        env = os.environ | ({} if may_ask else {"SSH_ASKPASS_REQUIRE": "never"})
        done = _ssh_keygen("sign", "-q", "-f", key_file, message, env=env, stdin=None if may_ask else b"")
        if done.returncode:
            cause = " ".join(os.fsdecode(done.stderr).split())
            remedy = "Name your SSH key with --key FILE. If it has a passphrase, load it with `ssh-add` first."
            raise InvalidInput("signature", f"ssh-keygen could not sign with {key} ({cause}). {remedy}")
        return Path(folder, "statement.sig").read_text()


@lru_cache(maxsize=64)
def _verifies(text: str, email: str, signature: str, keys: str, when: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (signers := Path(folder, "signers")).write_text(keys)
        (signed := Path(folder, "signature")).write_text(signature, errors="replace")
        # The dates in the signers file must mean the same on every machine.
        env = {"PATH": os.environ.get("PATH", os.defpath), "TZ": "UTC"}
        arguments = ("-f", signers, "-I", email, "-s", signed, f"-Overify-time={when}")
        return _ssh_keygen("verify", *arguments, env=env, stdin=text.encode(), timeout=_VERIFY_SECONDS).returncode == 0


def verifies(said: Statement, signature: str, signers: Signers, at: datetime) -> bool:
    """Whether a key that the signers give to this person, and that was valid `at` that time, signed this."""
    if not _FIRST_YEAR < at.year < MAXYEAR:
        return False
    email, when = said.person.email.lower(), f"{at.astimezone(UTC):%Y%m%d%H%M%S}"
    return bool(email) and email.isprintable() and _verifies(said.text, email, signature, signers.keys, when)
