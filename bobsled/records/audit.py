"""`bobsled audit`. It needs a clone, and no ledger or control plane."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from bobsled.contracts.names import CONFIG_PATH, RECORDS_DIR
from bobsled.contracts.views import Row
from bobsled.errors import InvalidInput
from bobsled.git.history import History, history_of
from bobsled.records.governing import Policies
from bobsled.records.judge import Judge
from bobsled.records.survey import Standing, Survey, refuse_if_cut_off, survey
from bobsled.records.target import commit_named, short, target_of
from bobsled.records.timeline import Timeline, changes_in
from bobsled.records.verdict import Verdict

_PROVES = {
    "consistency": "No approval is signed, so this proves that the records are consistent, not who wrote them: "
    "anyone who can push could have.",
    "partly_signed": "{signed} of {total} approvals are signed. For the others this proves that the records are "
    "consistent, not who wrote them.",
    "authorship": "Every approval is signed by a key that the target listed for its person.",
}


def audit(repository: Path, revisions: str | None = None, *, pending: bool = False) -> Row:
    with history_of(repository) as history:
        old_name, dots, new_name = (revisions or "").rpartition("..")
        if old_name.endswith(".") or (dots and not old_name):
            raise InvalidInput("invalid_input", f"{revisions} is not a range. Write OLD..NEW, OLD.. or NEW.")
        if pending:
            old_name, new_name = old_name or target_of(history), new_name or "HEAD"
        new_name = new_name or target_of(history)
        old, new = commit_named(history, old_name) if old_name else None, commit_named(history, new_name)
        found = _proposal(history, old, new) if pending and old else survey(history, old, new, {})
    if not (found.standings or pending or old == new):
        problem = f"{revisions} holds no commit, since {short(old_name)} is the later one"
        raise InvalidInput("invalid_input", f"{problem}. Is it the wrong way round? Write OLD..NEW.")
    if found.set_up is None and not pending:
        remedy = "Name the branch that changes land on, or commit the config there."
        raise InvalidInput(
            "no_config", f"{short(new_name)} has never had {CONFIG_PATH} or a change's records. {remedy}"
        )
    return _report(found) | {
        "range": f"{short(old_name)}..{short(new_name)}".removeprefix(".."),
        "commit": new,
        "pending": pending,
    }


def _proposal(history: History, target: str, head: str) -> Survey:
    """What a pull request's head, or a merge group, would bring to the target."""
    if not (fork := history.git("merge-base", target, head, allow=(0, 1))):
        for tip in (target, head):
            refuse_if_cut_off(history, history.line(tip)[0])
        raise InvalidInput("invalid_input", f"{head[:12]} shares no history with the target. Start it from there.")
    line, commits = Timeline(history, fork, {}), history.line(head, f"^{target}")
    names = changes_in(history.difference(line.commits[-1], commits[-1])) if commits else []
    if not names and not history.line("--max-count=1", target, "--", CONFIG_PATH, RECORDS_DIR):
        return Survey([Standing(commit, "before_setup") for commit in commits])
    if len(names) != 1 or history.has_records(fork, names[0]):
        return survey(history, target, head, {}, pending=True)
    verdict = Judge(line, Policies(history), names[0], line.commits[-1], commits[-1]).verdict(pending=True)
    return Survey([Standing(c, "unverified" if verdict.breaks else "governed", verdict.id) for c in commits], [verdict])


def _adoption_row(standing: Standing) -> Row | None:
    if (adopted := standing.adopted) is None:
        return None
    return adopted.adoption.model_dump(mode="json", include={"reason", "at"}) | {
        "person": str(adopted.adoption.person),
        "proof": adopted.authority.proof,
        "problems": [found.message for found in adopted.authority.breaks],
    }


def _change_row(verdict: Verdict, commits: list[Standing]) -> Row:
    deciding = next((standing for standing in commits if standing.status != "adopted"), commits[-1])
    status = "governed" if not verdict.breaks else "adopted" if deciding.status == "adopted" else "unverified"
    breaks = [found._asdict() for found in verdict.breaks]
    return asdict(verdict) | {"status": status, "breaks": breaks, "adoption": _adoption_row(deciding)}


def _report(found: Survey) -> Row:
    at = {standing.commit.id: index for index, standing in enumerate(found.standings)}
    changes = [_change_row(v, found.standings[at.get(v.base or "", -1) + 1 : at[v.commit] + 1]) for v in found.verdicts]
    unapproved = [
        {"change_id": verdict.id, "commit": verdict.commit, "merged_by": verdict.merged_without_approval_by}
        for verdict in found.verdicts
        if verdict.merged_without_approval_by
    ]
    bypasses = [
        {"commit": s.commit.id, "author": s.commit.author, "at": s.commit.at, "subject": s.commit.subject}
        | {"status": s.status, "edits_records_of": s.edits, "adoption": _adoption_row(s)}
        for s in found.standings
        if s.change_id is None and s.status != "before_setup"
    ]
    proofs = Counter(approval["proof"] for verdict in found.verdicts for approval in verdict.approvals)
    signed, total = proofs["signed"], proofs.total() + len(unapproved)
    proves = "consistency" if not signed else "authorship" if signed == total else "partly_signed"
    return {
        "ok": all(row["status"] in ("governed", "adopted") for row in (*changes, *bypasses)),
        "proves": proves,
        "statement": _PROVES[proves].format(signed=signed, total=total),
        "set_up_in": found.set_up,
        "before_setup": sum(standing.status == "before_setup" for standing in found.standings),
        "changes": changes,
        "bypasses": bypasses,
        "unapproved": unapproved,
        "waivers": [waiver | {"change_id": verdict.id} for verdict in found.verdicts for waiver in verdict.waivers],
    }
