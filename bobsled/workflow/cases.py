"""Puts a policy case to a config, with the same rules that judge a real change."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import unified_diff

from bobsled.contracts.cases import FileEdit, PolicyCase
from bobsled.contracts.config import Config
from bobsled.contracts.edits import Edit
from bobsled.contracts.names import Risk
from bobsled.contracts.policies import PolicyFile
from bobsled.workflow.families import declared_author
from bobsled.workflow.guards import is_named
from bobsled.workflow.independence import breaches, rule_for
from bobsled.workflow.rules import violations
from bobsled.workflow.scope import is_record, risky_paths, trespasses
from bobsled.workflow.standing import reviews_at


@dataclass(frozen=True)
class CaseOutcome:
    name: str
    passed: bool
    detail: str


def judge(case: PolicyCase, config: Config, policies: Mapping[str, PolicyFile]) -> CaseOutcome:
    risk = "high" if risky_paths((*case.owned_paths, *case.edits), config) else case.risk
    objections = list(_objections(case, risk, config, policies))
    outcome = "refused" if objections else "allowed"
    passed = case.expect in (None, outcome) and case.expect_risk in (None, risk)
    return CaseOutcome(case.name, passed, f"{outcome}, at {risk} risk{''.join(f'; {reason}' for reason in objections)}")


def failures(cases: Iterable[PolicyCase], config: Config, policies: Mapping[str, PolicyFile]) -> list[str]:
    outcomes = (judge(case, config, policies) for case in cases)
    return [f'The policy case "{o.name}" fails: it was {o.detail}.' for o in outcomes if not o.passed]


def _objections(case: PolicyCase, risk: Risk, config: Config, policies: Mapping[str, PolicyFile]) -> Iterator[str]:
    yield from (f"{path} is one of Bobsled's records" for path in case.edits if is_record(path))
    yield from trespasses(case.edits, case.owned_paths or tuple(case.edits), config).values()
    edits = [_edit(path, edit) for path, edit in case.edits.items()]
    for name, policy in policies.items():
        yield from (f"policy {name}: {violation}" for violation in violations(policy, edits) or ())
    if case.author and case.reviewer:
        author, reviewer = (declared_author(pair.runner, pair.model, config) for pair in (case.author, case.reviewer))
        yield from breaches(rule_for(reviews_at(risk)[-1], config), (author,), reviewer)
    for role, email in case.approves.items():
        if not is_named(email, config.roles.get(role, ())):
            yield f"{email} does not hold the role {role}"


def _edit(path: str, edit: FileEdit) -> Edit:
    before, after = ((text or "").splitlines() for text in (edit.before, edit.after))
    lines = sum(line[0] in "+-" for line in list(unified_diff(before, after, n=0))[2:])
    old, new = (None if text is None else text.encode() for text in (edit.before, edit.after))
    return Edit(path, old, new, lines)
