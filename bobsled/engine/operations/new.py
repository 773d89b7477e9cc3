"""Making a change. Everything that can be wrong is found first, so a refusal leaves nothing behind."""

import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import Base64Bytes, PositiveInt

from bobsled.broker.github.pulls import issue as read_issue
from bobsled.contracts.change import Birth
from bobsled.contracts.config import Pair
from bobsled.contracts.identity import Author
from bobsled.contracts.names import POLICY_DIR, RECORDS_DIR, Origin, Risk
from bobsled.contracts.paths import matches
from bobsled.contracts.views import Row
from bobsled.engine.availability import Availability, ready_environment
from bobsled.engine.branch import room_in
from bobsled.engine.core import Engine
from bobsled.engine.drafts import draft_by_hand
from bobsled.engine.github.link import fetch_anew, link_to
from bobsled.engine.github.wording import intent_from
from bobsled.engine.handle import facts_for
from bobsled.engine.operations.repositories import policy_of, require_registered, slug, target_of
from bobsled.engine.plant import Project
from bobsled.engine.variables import Offered, Variables, ask_for
from bobsled.engine.views import change_view
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.user_repository import UserRepository
from bobsled.project.policy import Policy, bare_policy, load_policy
from bobsled.project.snapshot import snapshot_at
from bobsled.workflow.creation import Create, create, roles_needed
from bobsled.workflow.decision import Decision
from bobsled.workflow.families import declared_author

LONGEST_TITLE = 200


def new(
    engine: Engine,
    repo: Path,
    env: Offered,
    title: str = "",
    intent: Base64Bytes | None = None,
    intent_name: str = "the intent",
    branch: str | None = None,
    author: str | None = None,
    issue: PositiveInt | None = None,
    after: str | None = None,
    risk: Risk = "routine",
    quick: bool = False,
    fixes: tuple[str, ...] = (),
    reason: str = "",
) -> Row:
    _check_options(title, intent is not None, issue, branch, author, quick)
    engine.store.require_writable()
    repository = require_registered(engine, repo)
    project = engine.plant.project(repository)
    fetch_anew(project)
    target, snapshot = target_of(project, repository, env)
    head, origin, base = _brought_branch(project, branch, target.commit)
    if head and origin == "config":
        brought = snapshot_at(project.mirror, head)
        variables = ask_for(brought.config_file.variable_names(), env)
        load_policy(brought, variables)
        policy = bare_policy(snapshot, repository)
    else:
        policy, variables = policy_of(snapshot, repository, env)
        policy.require_trusted(repository)
        ready_environment(engine.plant, policy, variables)

    if issue:
        found = read_issue(link_to(project, policy.config.github, variables).remote.github, issue)
        title, intent, intent_name = title.strip() or found.title[:LONGEST_TITLE], intent_from(found), f"Issue {issue}"
    title = engine.plant.redactor(policy).text(" ".join(title.split()))
    change_id = _unused_id(engine, project, title)
    birth = Birth(
        id=change_id,
        title=title,
        repository_id=repository.id,
        repository=repository.path,
        origin=origin,
        target=target.name,
        branch=f"bobsled/{change_id}",
        base=base,
        brought=project.mirror.difference(base, head).content if head else (),
        declared_risk=risk,
        execution=policy.config.environment().execution,
        creator=project.user.operator(),
        lands_on=repository.trust.landing if repository.trust else "local",
        issue=issue,
        after=_predecessor(engine, after),
    )
    command = Create(
        birth=birth,
        head=head or target.commit,
        quick=quick,
        intent=None if intent is None else draft_by_hand("intent", intent_name, intent, None, policy, engine.store),
        authors=_declared(author, project, head, target.commit, policy) if head else (),
        fixes=fixes,
        reason=engine.plant.redactor(policy).text(reason),
    )
    decision = create(command, facts_for(engine.plant, policy, birth.creator, None, None))
    for role in roles_needed(decision):
        Availability(engine.plant, policy, variables).choose(decision.change, role)

    _bring_into_being(engine, project, decision, policy, variables)
    with engine.holding(change_id) as handle:
        handle.variables.values = variables
        handle.keep_variables(policy)
        engine.scheduler.settle(handle)
        return change_view(engine.store, handle.change)


def _bring_into_being(
    engine: Engine, project: Project, decision: Decision, policy: Policy, variables: dict[str, str]
) -> None:
    """The ledger comes last, so that no crash leaves a change without its branch or its PATH."""
    change = decision.change
    _make_branch(project.user, change.branch, change.head)
    kept = Variables(engine.plant.variables / f"{change.id}.json")
    kept.values = variables
    named = policy.snapshot.config_file.variable_names() if change.origin != "config" else frozenset()
    try:
        kept.keep(named, policy.config.secret_names())
        engine.store.append(decision.events)
    except Exception:
        if change.id not in engine.store.ids():
            kept.discard()
            with suppress(Refusal):
                project.user.delete_ref(f"refs/heads/{change.branch}", change.head)
        raise


def _make_branch(user: UserRepository, name: str, commit: str) -> None:
    try:
        with room_in(user):
            user.set_ref(f"refs/heads/{name}", commit, None)
    except Refusal:
        if not user.resolve("refs/heads/bobsled"):
            raise
        cause = "While a branch is named bobsled, git cannot make bobsled/ID."
        raise InvalidInput("repository", f"{cause} Rename it with `git branch -m bobsled NEW-NAME`.") from None


def _check_options(
    title: str, has_intent: bool, issue: int | None, branch: str | None, author: str | None, quick: bool
) -> None:
    if not (title.strip() or issue):
        problem = "A change needs a title. Give one, or take it from an issue with --issue N."
    elif issue and (has_intent or branch):
        problem = "--issue makes the issue the intent. Leave out --intent and --branch."
    elif len(title) > LONGEST_TITLE:
        problem = f"The title is over {LONGEST_TITLE} characters. Shorten it, and put the rest in --intent FILE."
    elif branch and (has_intent or quick):
        problem = "--branch brings its own diff and has no intent, spec or plan. Leave out --intent and --quick."
    elif author and not branch:
        problem = "--author says who wrote an existing branch. Add --branch NAME, or leave it out."
    else:
        return
    raise InvalidInput("invalid_input", problem)


def _predecessor(engine: Engine, prefix: str | None) -> str | None:
    if prefix is None:
        return None
    other = engine.store.change(engine.store.resolve(prefix))
    if other.ended and not other.landed:
        raise InvalidInput("invalid_input", f"{other.id} is {other.state}, and will never land. Leave out --after.")
    return other.id


def _brought_branch(project: Project, name: str | None, target: str) -> tuple[str | None, Origin, str]:
    """The branch's head, the origin that it makes, and where it left the target."""
    if name is None:
        return None, "intent", target
    if (head := project.user.resolve(name)) is None:
        raise InvalidInput("invalid_input", f"{project.user.path} has no branch {name}. `git branch` lists them.")
    mirror = project.mirror
    fork = mirror.merge_base(target, mirror.fetch(head))
    difference = mirror.difference(fork, head)
    if difference.records:
        remedy = f"Only Bobsled writes under {RECORDS_DIR}/: take that out of the branch."
        raise InvalidInput("records", f"{name} changes {difference.records[0]}. {remedy}")
    only_policy = difference.content and all(matches(path, [POLICY_DIR]) for path in difference.content)
    return head, "config" if only_policy else "branch", fork


def _declared(author: str | None, project: Project, head: str, target: str, policy: Policy) -> tuple[Author, ...]:
    if author is None:
        return (Author(kind="unknown"),)
    if author == "person":
        return tuple(Author(kind="person", person=person) for person in project.mirror.authors(head, target))
    try:
        pair = Pair.written(author)
    except InvalidInput:
        raise InvalidInput("invalid_input", f"--author {author} is unclear. Use `person`, or RUNNER/MODEL.") from None
    return (declared_author(pair.runner, pair.model, policy.config),)


def _unused_id(engine: Engine, project: Project, title: str) -> str:
    taken = set(engine.store.ids())
    while True:
        change_id = f"{slug(title, 'change')}-{secrets.token_hex(2)}"
        if change_id not in taken and not project.user.resolve(f"refs/heads/bobsled/{change_id}"):
            return change_id
