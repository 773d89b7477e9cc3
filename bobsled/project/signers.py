"""Whose keys may sign approvals: a file in OpenSSH's allowed_signers format."""

import re
from dataclasses import dataclass

from bobsled.contracts.names import POLICY_DIR

SIGNERS_PATH = f"{POLICY_DIR}/allowed_signers"
_KEY = r"(?:sk-)?(?:ssh|ecdsa)-\S+\s+AAAA[A-Za-z0-9+/]{40,}=*"
_OPTION = r'(?:cert-authority|(?:namespaces|valid-after|valid-before)="[^"]*")'
_LINE = re.compile(rf"(?P<who>[!-~]*[@*][!-~]*)(?<!,)(?P<rest>\s+(?:{_OPTION}(?:,{_OPTION})*\s+)?{_KEY})(?:\s.*)?")


@dataclass(frozen=True)
class Signers:
    keys: str = ""
    """The usable lines, as ssh-keygen is given them. With any, approvals must be signed."""
    problem: str | None = None


def signers_in(data: bytes) -> Signers:
    """ssh-keygen passes over a line that it cannot read, which would show only as someone's refused signature."""
    keys, problem = [], None
    for number, line in enumerate(map(str.strip, data.decode("utf-8-sig", errors="replace").splitlines()), 1):
        if found := _LINE.fullmatch(line) if not line.startswith("#") else None:
            # Roles match an email in any case, and ssh-keygen does not.
            keys.append(f"{found['who'].lower()}{found['rest']}\n")
        elif line and not line.startswith("#"):
            problem = problem or (
                f"{SIGNERS_PATH}, line {number}: this is not a signer. Write an email, a space and the public key, "
                "as in `you@example.com ssh-ed25519 AAAA...`, and save the file as UTF-8."
            )
    return Signers("".join(keys), problem)
