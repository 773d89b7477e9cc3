"""What the ledger keeps of suites, of agent calls made for them, and of their checks."""

import json
import uuid
from collections.abc import Sequence

from bobsled.contracts import events as ev
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.suites import EvalTask, Suite
from bobsled.contracts.views import Row
from bobsled.engine.store import Store, new_event
from bobsled.environments.redaction import Redactor
from bobsled.errors import InvalidInput
from bobsled.evals.place import Checked
from bobsled.project.policy import Policy


def rows(store: Store, table: str, **equal: str) -> list[Row]:
    """Those of a journal with these values, oldest first."""
    store.save()
    where = " AND ".join(f'"{column}" = ?' for column in equal)
    with store.ledger.cursor() as cursor:
        query = f'SELECT to_json(t) FROM {table} t WHERE {where} ORDER BY "at", t.rowid'
        return [json.loads(row) for (row,) in cursor.execute(query, list(equal.values())).fetchall()]


def kept_suite(store: Store, name: str) -> Suite | None:
    saved = rows(store, "eval_suites", suite=name)
    return Suite.model_validate_json(store.ledger.files.read(saved[-1]["file"])) if saved else None


def known_tasks(store: Store, name: str) -> dict[str, EvalTask]:
    """Every task that the suite has ever had, as it last was."""
    saved = (
        Suite.model_validate_json(store.ledger.files.read(r["file"])) for r in rows(store, "eval_suites", suite=name)
    )
    return {task.id: task for suite in saved for task in suite.tasks}


def tried_tasks(store: Store, name: str) -> set[str]:
    """Those with a result, or with a call that may yet give one."""
    last = {row["id"]: row for row in rows(store, "eval_attempts", suite=name)}
    unsettled = (row for row in last.values() if row["state"] != "void")
    return {row["task"] for row in (*rows(store, "eval_results", suite=name), *unsettled)}


def require_same_kind(earlier: Suite | None, role: str, repository_id: str) -> None:
    if earlier and (earlier.role, earlier.repository_id) != (role, repository_id):
        what = f"a {earlier.role} suite of the repository {earlier.repository_id}"
        raise InvalidInput("invalid_input", f"{earlier.name} is already {what}. Give this suite another name.")


def save_suite(store: Store, suite: Suite, earlier: Suite | None, redactor: Redactor) -> None:
    suite = suite.but(tasks=tuple(task.but(text=redactor.text(task.text)) for task in suite.tasks))
    if suite != earlier:
        (file,) = store.retain(suite.model_dump_json().encode())
        saved = ev.SuiteSaved(
            suite=suite.name, role=suite.role, repository_id=suite.repository_id, tasks=len(suite.tasks), file=file
        )
        store.append([new_event(saved)])


def record_checks(
    store: Store,
    policy: Policy,
    repository_id: str,
    task_id: str,
    checked: Sequence[Checked],
    attempt_id: str | None = None,
    *,
    simulated: bool = False,
) -> None:
    receipts = (
        Receipt(
            **check.result.model_dump(
                include={"outcome", "exit_code", "workspace", "started_at", "ended_at", "refused_hosts"}
            ),
            id=uuid.uuid4().hex[:12],
            kind="check",
            name=f"{check.result.name} ({check.purpose})",
            subject="candidate",
            argv=policy.public_config.checks[check.result.name].run,
            commit=check.commit,
            binding=policy.binding(check.tree, check.base),
            task_id=task_id,
            attempt_id=attempt_id,
            output_digest=log,
            simulated=simulated,
            ledger=store.ledger.head,
        )
        for check, log in zip(checked, store.retain(*(check.log for check in checked)), strict=True)
    )
    store.append([new_event(ev.CommitChecked(repository_id=repository_id, receipt=receipt)) for receipt in receipts])
