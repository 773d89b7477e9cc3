"""Turns an agent's answer, or a person's text, into retained drafts of intent, spec and plan."""

import re
from collections.abc import Sequence

from bobsled.contracts.change import Change
from bobsled.contracts.gates import Draft
from bobsled.contracts.identity import Attempt
from bobsled.contracts.names import ArtifactName
from bobsled.contracts.outputs import Concern, Document, Output, Plan, QuickPlan
from bobsled.contracts.tasks import TaskGraph, TaskSpec
from bobsled.decoding import decoded
from bobsled.engine.store import Store
from bobsled.environments.redaction import spellings
from bobsled.errors import InvalidInput
from bobsled.limits import LARGEST_ARTIFACT
from bobsled.project.policy import Policy
from bobsled.project.yaml_text import YamlText
from bobsled.records.artifacts import tasks_block, with_concerns, with_tasks
from bobsled.workflow.building import Amend
from bobsled.workflow.table import DRAFTS
from bobsled.workflow.tasks import widened


def text_of(store: Store, digest: str) -> str:
    return store.ledger.files.read(digest).decode("utf-8-sig", errors="replace")


def _draft(
    store: Store, name: ArtifactName, text: str, concerns: tuple[Concern, ...] = (), tasks: tuple[TaskSpec, ...] = ()
) -> Draft:
    (digest,) = store.retain((with_tasks(text, tasks) if tasks else text).encode())
    return Draft(name=name, digest=digest, concerns=concerns, tasks=tasks)


def drafts_in(
    output: Output | None, attempt: Attempt, change: Change, policy: Policy, store: Store
) -> tuple[Draft, ...]:
    if not isinstance(output, Document):
        return ()
    concerns = tuple(c.but(policy=name) for c in output.concerns for name in _policies_meant(c.policy, policy))
    text = with_concerns(output.markdown, concerns)
    if not isinstance(output, Plan):
        return (_draft(store, DRAFTS[attempt.stage], text, concerns),)
    plan = _draft(store, "plan", text, concerns, output.tasks)
    if not isinstance(output, QuickPlan):
        return (plan,)
    spec = _draft(store, "spec", output.spec.strip() or "No separate spec was written; the plan stands for it.\n")
    if change.artifact("intent"):
        return spec, plan
    return _draft(store, "intent", output.intent.strip() or f"# {change.title}\n"), spec, plan


def _policies_meant(named: str | None, policy: Policy) -> Sequence[str | None]:
    """A model may name a policy by its path or in a phrase. If none is recognised, every owner is asked."""
    if not (words := _words(named or "")).strip():
        return [None]
    found = [name for name in policy.files if _words(name) in words]
    return found or [name for name, file in policy.files.items() if file.owner] or [None]


def _words(text: str) -> str:
    return f" {' '.join(re.findall(r'[^\W_]+', text.lower()))} "


def amendment(change: Change, store: Store) -> Amend:
    """The plan, with all the paths that builders are asking for."""
    plan = change.artifact("plan")
    assert plan
    tasks, concerns = plan.tasks, plan.concerns
    for task in (task for task in change.tasks if task.state == "asking"):
        attempt = next(attempt for attempt in reversed(change.attempts) if attempt.task_id == task.spec.id)
        of_task = f" of {task.spec.id}" * (len(plan.tasks) > 1)
        concerns += (
            Concern(message=f"The builder{of_task} asks to also own {', '.join(task.needs)}: {attempt.summary}"),
        )
        tasks = widened(tasks, task.spec.id, task.needs)
    return Amend(_draft(store, "plan", text_of(store, plan.digest), concerns, tasks), attempt.id)


def draft_by_hand(
    name: ArtifactName, label: str, data: bytes, change: Change | None, policy: Policy, store: Store
) -> Draft:
    """A person's file, byte for byte. A plan with no task list keeps the tasks that it had."""
    if len(data) > LARGEST_ARTIFACT:
        raise InvalidInput(
            "invalid_input", f"{label} is over {LARGEST_ARTIFACT:,} bytes. Shorten it, and link the rest."
        )
    text = decoded(label, data)
    if not text.strip():
        raise InvalidInput("invalid_input", f"{label} is empty. Write the {name} in it.")
    if leaked := next((n for n, secret in policy.secrets.items() if any(s in data for s in spellings(secret))), None):
        raise InvalidInput(
            "invalid_input", f"{label} holds the value of {leaked}, and would be committed. Take it out."
        )
    previous = change.latest(name) if change else None
    tasks = previous.tasks if previous else ()
    if name == "plan" and (block := tasks_block(text)):
        yaml = YamlText(label, *block)
        tasks = yaml.validate(TaskGraph, yaml.data)
    elif name == "plan" and not tasks:
        remedy = "Add a ```yaml tasks block that lists each task's id, title, owned_paths and acceptance."
        raise InvalidInput("invalid_input", f"{label} has no tasks. {remedy}")
    # Editing the text must not be a way around a policy's owner.
    concerns = tuple(concern for concern in previous.concerns if concern.policy) if previous else ()
    return Draft(name=name, digest=store.retain(data)[0], concerns=concerns, tasks=tasks)
