"""The typed tables that users query: their columns, and the rows that a change or an event gives."""

import json
from collections.abc import Iterator
from datetime import UTC

from bobsled.contracts import events as ev
from bobsled.contracts import views
from bobsled.contracts.change import Change
from bobsled.contracts.evals import EvalResult
from bobsled.contracts.evidence import Receipt
from bobsled.contracts.releases import RunbookCall
from bobsled.ledger.files import Files
from bobsled.ledger.measurements import measurements

_TYPES = {
    "BOOLEAN": "quick cost_complete cost_estimated simulated flaky stale queued open waived trusted removed "
    "allowed passed resolved model_confirmed checks_passed has_bug over_budget",
    "BIGINT": "run rounds_used exit_code line input_tokens output_tokens cache_read_tokens cache_write_tokens "
    "tasks done total number attempt",
    "DOUBLE": "cost_usd seconds value usd tokens minutes",
    "TIMESTAMP": "at created_at updated_at started_at ended_at opened_at restored_at merged_at closed_at",
    "VARCHAR[]": "argv resolved_models refused_hosts emulated paths",
}


def _columns(names: str) -> dict[str, str]:
    """A column's name has one type in every table: text, unless listed above."""
    return {
        name: next((t for t, typed in _TYPES.items() if name in typed.split()), "VARCHAR") for name in names.split()
    }


JOURNALS = {
    "actions": _columns("change_id attempt_id at tool paths argv content_digest allowed objection"),
    "trials": _columns(
        "at account runner version model resolved_models profile passed detail simulated cost_usd transcript"
    ),
    "eval_results": _columns(" ".join(EvalResult.model_fields)),
    "eval_suites": _columns("at suite role repository_id tasks file"),
    "eval_runs": _columns("at suite state done total cost_usd message"),
    "eval_attempts": _columns("at id suite task runner model state cost_usd message transcript"),
    "adapter_results": _columns("at runner version case outcome detail seconds simulated"),
}
"""Tables that only grow."""
TABLES = JOURNALS | {
    "changes": _columns(
        "id title state stage risk declared_risk origin quick branch target repository repository_id creator gate "
        "blocked run rounds_used cost_usd cost_complete cost_estimated simulated landed_commit created_at updated_at"
    ),
    "attempts": _columns(
        "change_id id task_id run role profile execution runner model routed_by auth resolved_model resolved_models "
        "model_source provider family outcome failure cost_usd cost_estimated input_tokens output_tokens "
        "cache_read_tokens cache_write_tokens refused_hosts simulated policy prompt transcript started_at ended_at"
    ),
    "receipts": _columns(
        "change_id id task_id attempt_id kind name subject outcome argv workspace commit tree base started_at "
        "ended_at exit_code output_digest log flaky refused_hosts emulated simulated stale"
    ),
    "approvals": _columns("change_id id gate role policy digest commit actor comment queued at stale"),
    "findings": _columns(
        "change_id id review_id attempt_id role reviewer severity message path line open waived simulated stale"
    ),
    "github_pulls": _columns(
        "id repository_id number title author state branch target url created_at updated_at merged_at closed_at "
        "simulated"
    ),
    "github_runs": _columns(
        "id repository_id run_id attempt workflow event branch commit conclusion url started_at ended_at simulated"
    ),
    "incidents": _columns(
        "id repository_id band metric tier opened_at restored_at release_change_id proposal_change_id "
        "closed_at over_budget runner model resolved_model cost_usd simulated"
    ),
    "repositories": _columns("id path default_branch trusted removed"),
}
INTERNAL = {
    "states": _columns("id kind state"),
    "measurements": _columns("change_id repository_id metric at value simulated"),
    "spending": _columns("change_id id repository_id ended_at usd tokens minutes"),
    "rollbacks": _columns("id repository_id commit at"),
    "metric_points": _columns("repository_id metric at value source"),
}
READABLE = ("events", *sorted((*TABLES, "metrics")))


def receipt_with_log(files: Files, receipt: Receipt) -> views.Row:
    return views.receipt_row(receipt) | {
        "log": str(files.path(receipt.output_digest)) if receipt.output_digest else None
    }


def change_rows(change: Change, files: Files) -> Iterator[tuple[str, views.Row]]:
    waiting = {"gate": change.gate and change.gate.name, "blocked": change.blocked and change.blocked.reason}
    yield "changes", views.change_row(change) | waiting
    simulated = change.simulated or any(receipt.simulated for receipt in change.receipts)
    parts = {
        "attempts": [
            row | {"failure": row["failure"] and row["failure"]["kind"]} for row in views.attempt_rows(change)
        ],
        "receipts": [receipt_with_log(files, receipt) for receipt in change.receipts],
        "approvals": views.approval_rows(change),
        "findings": views.finding_rows(change),
        "spending": [
            {"id": a.id, "repository_id": change.repository_id, "ended_at": a.ended_at.astimezone(UTC), **dict(a.spend)}
            for a in change.attempts
            if a.ended_at
        ],
        "measurements": [
            {"repository_id": change.repository_id, "metric": metric, "value": value, "simulated": simulated}
            | {"at": at.astimezone(UTC).isoformat()}
            for metric, at, value in measurements(change)
        ],
    }
    for table, rows in parts.items():
        yield from ((table, row | {"change_id": change.id}) for row in rows)


def entry_rows(entry: ev.Journalled) -> Iterator[tuple[str, views.Row]]:
    """The rows that replace those of the same `id`."""
    if isinstance(entry, ev.IncidentMoved):
        diagnosis = views.attempt_row(attempt) if (attempt := entry.incident.attempt) else {}
        yield "incidents", diagnosis | entry.incident.model_dump(mode="json")
    if isinstance(entry, ev.EffectMoved) and (effect := entry.effect).state == "completed":
        call, at = effect.action, (effect.ended_at or effect.started_at).astimezone(UTC).isoformat()
        if isinstance(call, RunbookCall) and call.purpose == "rollback":
            yield (
                "rollbacks",
                {"id": effect.id, "repository_id": effect.repository_id, "commit": call.replaces, "at": at},
            )


def event_rows(event: ev.Event, files: Files) -> Iterator[tuple[str, views.Row]]:
    at = {"at": event.at.isoformat()}
    match event.payload:
        case ev.CommitChecked(receipt=receipt):
            yield "receipts", receipt_with_log(files, receipt)
        case ev.ActionRecorded(action=action, objection=objection):
            whose = {"change_id": event.change_id, "attempt_id": event.attempt_id}
            yield "actions", at | whose | dict(action) | {"allowed": objection is None, "objection": objection}
        case ev.RunnerTrialled(account=account, trial=trial, transcript=transcript):
            yield "trials", at | trial.model_dump(mode="json") | {"account": account, "transcript": transcript}
        case ev.ResultsRecorded(file=file) if files.is_intact(file):
            yield from (("eval_results", at | json.loads(line)) for line in files.read(file).splitlines())
        case ev.GitHubSynced(sync=sync) if sync.file and files.is_intact(sync.file):
            yield from ((table, row) for table, row in map(json.loads, files.read(sync.file).splitlines()))
        case ev.MetricsRecorded(batch=batch):
            yield "metric_points", dict(batch)
        case ev.SuiteSaved() as saved:
            yield "eval_suites", at | dict(saved)
        case ev.EvalRunMoved(progress=progress):
            yield "eval_runs", at | dict(progress)
        case ev.EvalAttemptMoved(attempt=attempt):
            yield "eval_attempts", at | dict(attempt)
        case ev.AdaptersEvaluated(runner_version=version, results=results):
            for result in results:
                yield "adapter_results", at | dict(result) | {"version": version, "simulated": True}
