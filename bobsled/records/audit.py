"""`bobsled audit` and `repo adopt`. They need a clone, and no ledger or control plane."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.views import Row
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.history import History, history_of
from bobsled.git.user_repository import UserRepository
from bobsled.project.signers import SIGNERS_PATH
from bobsled.records.adoptions import Adoption, authority_over, write
from bobsled.records.governing import Policies
from bobsled.records.signatures import Statement
from bobsled.records.survey import Standing, Survey, refuse_if_cut_off, survey
from bobsled.records.timeline import Timeline, changes_in
from bobsled.records.verdict import Judge, Verdict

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
            old_name, new_name = old_name or _target(history), new_name or "HEAD"
        new_name = new_name or _target(history)
        old, new = _commit(history, old_name) if old_name else None, _commit(history, new_name)
        found = _proposal(history, old, new) if pending and old else survey(history, old, new, {})
    if found.set_up is None and not pending:
        remedy = "Name the branch that changes land on, or commit the config there."
        raise InvalidInput(
            "no_config", f"{_short(new_name)} has never had {CONFIG_PATH} or a change's records. {remedy}"
        )
    return _report(found) | {
        "range": f"{_short(old_name)}..{_short(new_name)}".removeprefix(".."),
        "commit": new,
        "pending": pending,
    }


def _commit(history: History, name: str) -> str:
    if commit := history.resolve(name):
        return commit
    shallow = history.git("rev-parse", "--is-shallow-repository") == "true"
    remedy = (
        "This clone is shallow: run `git fetch --unshallow`." if shallow else "Name a branch, tag or id, or fetch it."
    )
    raise InvalidInput("invalid_input", f"{name} is not a commit here. {remedy}")


def _target(history: History) -> str:
    """The branch that changes land on. A clone that has not checked it out has only the remote's."""

    def here(name: str, *, remote_first: bool = False) -> str | None:
        # In full, or a tag of the same name would be taken for it.
        names = (f"refs/heads/{name}", f"refs/remotes/origin/{name}")
        return next(filter(history.resolve, reversed(names) if remote_first else names), None)

    remote = history.git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", allow=(0, 1))
    usual = filter(None, (remote.removeprefix("refs/remotes/origin/"), "main", "master", "trunk"))
    default = next(filter(here, usual), "HEAD")
    config = Policies(history).at(_commit(history, default if default == "HEAD" else f"{here(default)}")).config
    name = config.target_branch if config.target_branch and "${" not in config.target_branch else default
    return name if name == "HEAD" else here(name, remote_first=config.landing == "github") or name


def _short(name: str) -> str:
    return name.removeprefix("refs/heads/").removeprefix("refs/remotes/")


def _proposal(history: History, target: str, head: str) -> Survey:
    """What a pull request's head, or a merge group, would bring to the target."""
    if not (fork := history.git("merge-base", target, head, allow=(0, 1))):
        for tip in (target, head):
            refuse_if_cut_off(history, history.line(tip)[0])
        raise InvalidInput("invalid_input", f"{head[:12]} shares no history with the target. Start it from there.")
    line, commits = Timeline(history, fork, {}), history.line(head, f"^{target}")
    names = changes_in(history.difference(line.commits[-1], commits[-1])) if commits else []
    if not names and not history.line("--max-count=1", target, "--", CONFIG_PATH):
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


def _change_row(verdict: Verdict, last: Standing) -> Row:
    status = "governed" if not verdict.breaks else "adopted" if last.status == "adopted" else "unverified"
    breaks = [found._asdict() for found in verdict.breaks]
    return asdict(verdict) | {"status": status, "breaks": breaks, "adoption": _adoption_row(last)}


def _report(found: Survey) -> Row:
    by_commit = {standing.commit.id: standing for standing in found.standings}
    changes = [_change_row(verdict, by_commit[verdict.commit]) for verdict in found.verdicts]
    bypasses = [
        {"commit": s.commit.id, "author": s.commit.author, "at": s.commit.at, "subject": s.commit.subject}
        | {"status": s.status, "edits_records_of": s.edits, "adoption": _adoption_row(s)}
        for s in found.standings
        if s.change_id is None and s.status != "before_setup"
    ]
    proofs = Counter(approval["proof"] for verdict in found.verdicts for approval in verdict.approvals)
    signed, total = proofs["signed"], proofs.total()
    proves = "consistency" if not signed else "authorship" if signed == total else "partly_signed"
    return {
        "ok": all(row["status"] in ("governed", "adopted") for row in (*changes, *bypasses)),
        "proves": proves,
        "statement": _PROVES[proves].format(signed=signed, total=total),
        "set_up_in": found.set_up,
        "before_setup": sum(standing.status == "before_setup" for standing in found.standings),
        "changes": changes,
        "bypasses": bypasses,
        "waivers": [waiver | {"change_id": verdict.id} for verdict in found.verdicts for waiver in verdict.waivers],
    }


def adopt(repository: Path, names: Sequence[str], reason: str, sign: Callable[[Statement], str] | None) -> Row:
    if not reason.strip():
        raise InvalidInput("invalid_input", "--reason is empty. Say why these commits may stand.")
    with history_of(repository) as history:
        target = _target(history)
        wanted = {_commit(history, name): name for name in names}
        standings = _to_adopt(history, target, wanted)
        commits, person = tuple(standing.commit.id for standing in standings), UserRepository(repository).operator()
        adoption = Adoption(commits=commits, reason=reason.strip(), person=person, at=datetime.now(UTC))
        adoption, policies = adoption.but(signature=sign and sign(adoption.statement)), Policies(history)
        for standing in standings:
            for link, message in authority_over(standing.commit, adoption, policies).breaks:
                remedy = (
                    "Ask them." if link == "role" else f"Add --sign, with a key that {SIGNERS_PATH} listed before it."
                )
                raise Refusal(link, f"{message} {remedy}")
        branch = write(history, adoption)
    changes = list(dict.fromkeys(standing.change_id for standing in standings if standing.change_id))
    return {"commits": commits, "changes": changes, "reason": adoption.reason, "person": str(person), "branch": branch}


def _to_adopt(history: History, target: str, wanted: dict[str, str]) -> list[Standing]:
    """The commits that were named, and the rest of any change that one of them is part of."""
    found = {s.commit.id: s for s in survey(history, None, _commit(history, target), {}).standings}
    reasons = {
        "governed": "landed through Bobsled, and its records hold",
        "adopted": "is already adopted",
        "before_setup": "is from before Bobsled was set up",
    }
    for commit, name in wanted.items():
        if commit not in found:
            remedy = "`bobsled audit` lists those that can be adopted; for a merged branch it is the merge."
            raise InvalidInput("invalid_input", f"{name} is not on the first-parent line of {_short(target)}. {remedy}")
        if why := reasons.get(found[commit].status):
            raise InvalidInput("invalid_input", f"{name} {why}, so there is nothing to adopt. See `bobsled audit`.")
    changes = {found[commit].change_id for commit in wanted} - {None}
    return [
        s for commit, s in found.items() if commit in wanted or (s.change_id in changes and s.status == "unverified")
    ]
