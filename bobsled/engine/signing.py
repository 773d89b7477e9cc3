"""Where the target lists signers, the control plane takes only approvals that one of their keys has signed."""

from bobsled.engine.handle import Handle
from bobsled.engine.store import now
from bobsled.errors import Refusal
from bobsled.project.signers import SIGNERS_PATH, signers_in
from bobsled.records.signatures import approval_statement, verifies
from bobsled.workflow.guards import abbreviates


def require_signature(handle: Handle, digest: str, queued: bool, signature: str | None) -> None:
    change, mirror = handle.change, handle.mirror
    if change.gate is None or not abbreviates(digest, change.gate.digest):
        return  # The workflow refuses it, with the better reason.
    # From the target itself: never from the change, nor from a working copy whose policy is trusted.
    signers = signers_in(mirror.read(mirror.entries(handle.target.commit, SIGNERS_PATH)).get(SIGNERS_PATH, b""))
    where = f"{SIGNERS_PATH} on {change.target}"
    if signature is None:
        if signers.keys:
            command = f"bobsled approve {change.id} --digest {change.gate.digest[:12]}{' --queue' * queued} --sign"
            raise Refusal("signature", f"{where} lists signers, so approvals must be signed. Run `{command}`.")
        return
    if not signers.keys:
        remedy = "Add your email and public key there, or leave out --sign."
        raise Refusal("signature", f"{where} lists nobody, so a signature would prove nothing. {remedy}")
    person = handle.project.user.operator()
    if not verifies(approval_statement(change.id, change.gate.digest, person, queued), signature, signers, now()):
        remedy = "Name a listed key with --key FILE, or add this one in a change of its own."
        raise Refusal("signature", f"This approval is not signed by a key that {where} gives to {person}. {remedy}")
