"""A person's commands on a change. Each is judged against the repository as it is at that moment."""

from contextlib import suppress

from pydantic import Base64Bytes

from bobsled.contracts import events as ev
from bobsled.contracts.base import Record
from bobsled.contracts.budgets import Unit
from bobsled.contracts.names import ArtifactName
from bobsled.contracts.outputs import Disposition
from bobsled.contracts.settings import Amount
from bobsled.contracts.tasks import Text
from bobsled.contracts.views import Row
from bobsled.engine.core import Engine
from bobsled.engine.deploying import refuse_cutting_off
from bobsled.engine.drafts import draft_by_hand
from bobsled.engine.handle import Handle
from bobsled.engine.shipping import release_of
from bobsled.engine.signing import require_signature
from bobsled.engine.store import new_event
from bobsled.engine.variables import Offered
from bobsled.engine.views import change_view
from bobsled.errors import BobsledError, InvalidInput, Refusal
from bobsled.workflow.decision import Command
from bobsled.workflow.gates import Approve, Reject
from bobsled.workflow.guards import MIN_DIGEST_PREFIX
from bobsled.workflow.holds import Cancel, Resume, Waive
from bobsled.workflow.reviews import PersonReviews
from bobsled.workflow.rework import EditArtifact, Refresh, Rework, stage_named

_CANCEL_SECONDS = 15


def _decide(
    engine: Engine,
    handle: Handle,
    command: Command,
    digest: str | None = None,
    *,
    needs_policy: bool = True,
) -> Row:
    if digest is not None and len(digest) < MIN_DIGEST_PREFIX:
        raise InvalidInput("invalid_input", f"Give at least {MIN_DIGEST_PREFIX} characters of the digest.")
    policy = None if needs_policy and not handle.change.ended else handle.policy_or_bare()
    release = release_of(handle) if needs_policy and handle.change.state == "awaiting_release_approval" else None
    handle.submit(command, person=handle.project.user.operator(), digest=digest, policy=policy, release=release)
    engine.scheduler.settle(handle)
    return change_view(engine.store, handle.change)


def _catch_up(engine: Engine, handle: Handle, *, refresh: bool) -> None:
    """Take in people's commits first, and with `refresh` a moved target too: either may void the digest."""
    engine.store.require_writable()
    change = handle.change
    with suppress(BobsledError):
        if (
            not refresh
            and change.gate
            and (branch := handle.branches.get(change.branch))
            and branch.commit == change.head
        ):
            return
    engine.scheduler.settle(handle)


def approve(
    engine: Engine,
    id: str,
    env: Offered,
    digest: str,
    queue: bool = False,
    comment: str = "",
    signature: str | None = None,
) -> Row:
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=not queue)
        require_signature(handle, digest, queue, signature)
        return _decide(engine, handle, Approve(queue, handle.redact(comment), signature), digest)


def reject(engine: Engine, id: str, digest: str, reason: Text) -> Row:
    with engine.holding(id) as handle:
        _catch_up(engine, handle, refresh=False)
        return _decide(engine, handle, Reject(handle.redact(reason)), digest, needs_policy=False)


class LineComment(Record):
    path: Text
    line: int
    text: Text
    quote: str = ""
    removed: bool = False
    """The line is one that the diff takes out, numbered as it was."""

    def __str__(self) -> str:
        quoted = f"\n> {self.quote}" * bool(self.quote.strip())
        return f"On {'the removed line ' * self.removed}{self.path}:{self.line}{quoted}\n{self.text}"


def rework(
    engine: Engine,
    id: str,
    env: Offered,
    comment: str = "",
    lines: tuple[LineComment, ...] = (),
    digest: str | None = None,
    to: str | None = None,
) -> Row:
    if not (said := "\n\n".join(filter(None, (comment.strip(), *map(str, lines))))):
        raise InvalidInput("invalid_input", "The agent needs to be told what to change. Give a comment.")
    stage = None if to is None else stage_named(to)
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=False)
        return _decide(engine, handle, Rework(handle.redact(said), stage), digest, needs_policy=False)


def edit(
    engine: Engine,
    id: str,
    env: Offered,
    artifact: ArtifactName,
    content: Base64Bytes,
    name: str,
    replaces: str | None = None,
) -> Row:
    """`replaces` is the digest of the version that the person started from."""
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=False)
        if replaces and (latest := handle.change.latest(artifact)) and latest.digest != replaces:
            raise Refusal(
                "stale_digest", f"The {artifact} changed while you edited it. Copy your text, and start again."
            )
        draft = draft_by_hand(artifact, name, content, handle.change, handle.policy, engine.store)
        return _decide(engine, handle, EditArtifact(draft))


def review(engine: Engine, id: str, env: Offered, said: Disposition, commit: Text | None = None) -> Row:
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=True)
        candidate = handle.change.current_candidate
        if commit and not (candidate and candidate.commit.startswith(commit)):
            raise Refusal("stale_digest", f"{commit} is not the present candidate. Read `bobsled diff {id}` again.")
        findings = tuple(finding.but(message=handle.redact(finding.message)) for finding in said.findings)
        return _decide(engine, handle, PersonReviews(said.but(summary=handle.redact(said.summary), findings=findings)))


def waive(engine: Engine, id: str, env: Offered, what: Text, reason: Text) -> Row:
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=False)
        return _decide(engine, handle, Waive(what, handle.redact(reason)))


def verify(engine: Engine, id: str, env: Offered) -> Row:
    with engine.holding(id, env) as handle:
        _catch_up(engine, handle, refresh=False)
        return _decide(engine, handle, Refresh("a person asked for the checks again", checks_only=True))


def resume(
    engine: Engine,
    id: str,
    env: Offered,
    comment: str = "",
    limits: dict[Unit, Amount] | None = None,
    fixes: tuple[str, ...] = (),
) -> Row:
    with engine.holding(id, env, replace=True) as handle:
        handle.variables.give_up_on_lost_secrets()
        _catch_up(engine, handle, refresh=True)
        # A person who resumes a wait for quota is saying that the runner is worth trying again.
        accounts = handle.change.blocked.accounts if handle.change.blocked else ()
        person = handle.project.user.operator()
        engine.store.append([new_event(ev.RunnerReleased(account=account), person) for account in accounts])
        return _decide(engine, handle, Resume(handle.redact(comment), limits or {}, fixes))


def cancel(engine: Engine, id: str) -> Row:
    with engine.holding(id) as handle:
        if handle.change.landing:
            engine.scheduler.settle(handle)
        refuse_cutting_off(handle)
        _decide(engine, handle, Cancel(), needs_policy=False)
    with engine.store.changed:
        engine.store.changed.wait_for(lambda: handle.change.at_rest, _CANCEL_SECONDS)
    with handle.lock:
        return change_view(engine.store, handle.change)


OPERATIONS = (approve, cancel, edit, reject, resume, review, rework, verify, waive)
