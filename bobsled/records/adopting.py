"""`bobsled repo adopt`. It needs a clone, and no ledger or control plane."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from bobsled.contracts.views import Row
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.history import History, history_of
from bobsled.git.user_repository import UserRepository
from bobsled.project.signers import SIGNERS_PATH
from bobsled.records.adoptions import Adoption, authority_over, write
from bobsled.records.governing import Policies
from bobsled.records.signatures import Statement
from bobsled.records.survey import Standing, survey
from bobsled.records.target import commit_named, short, target_of


def adopt(repository: Path, names: Sequence[str], reason: str, sign: Callable[[Statement], str] | None) -> Row:
    if not reason.strip():
        raise InvalidInput("invalid_input", "--reason is empty. Say why these commits may stand.")
    with history_of(repository) as history:
        target = target_of(history)
        wanted = {commit_named(history, name): name for name in names}
        standings = _to_adopt(history, target, wanted)
        commits, person = tuple(standing.commit.id for standing in standings), UserRepository(repository).operator()
        adoption = Adoption(commits=commits, reason=reason.strip(), person=person, at=datetime.now(UTC))
        adoption, policies = adoption.but(signature=sign and sign(adoption.statement)), Policies(history)
        for standing in standings:
            for link, message in authority_over(standing.commit.id, policies.at(standing.base), adoption).breaks:
                remedy = (
                    "Ask them." if link == "role" else f"Add --sign, with a key that {SIGNERS_PATH} listed before it."
                )
                raise Refusal(link, f"{message} {remedy}")
        branch = write(history, adoption)
    changes = list(dict.fromkeys(standing.change_id for standing in standings if standing.change_id))
    return {"commits": commits, "changes": changes, "reason": adoption.reason, "person": str(person), "branch": branch}


def _to_adopt(history: History, target: str, wanted: dict[str, str]) -> list[Standing]:
    """The commits that were named, and the rest of any change that one of them is part of."""
    found = {s.commit.id: s for s in survey(history, None, commit_named(history, target), {}).standings}
    reasons = {
        "governed": "landed through Bobsled, and its records hold",
        "adopted": "is already adopted",
        "before_setup": "is from before Bobsled was set up",
    }
    for commit, name in wanted.items():
        if commit not in found:
            remedy = "`bobsled audit` lists those that can be adopted; for a merged branch it is the merge."
            raise InvalidInput("invalid_input", f"{name} is not on the first-parent line of {short(target)}. {remedy}")
        if why := reasons.get(found[commit].status):
            raise InvalidInput("invalid_input", f"{name} {why}, so there is nothing to adopt. See `bobsled audit`.")
    changes = {found[commit].change_id for commit in wanted} - {None}
    return [
        s for commit, s in found.items() if commit in wanted or (s.change_id in changes and s.status == "unverified")
    ]
