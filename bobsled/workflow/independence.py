"""Whether a reviewer differs from a diff's authors. Unknown is never independent."""

from collections.abc import Iterator

from bobsled.contracts.config import Config, HighRiskIndependenceRule, IndependenceRule
from bobsled.contracts.identity import Author
from bobsled.contracts.names import ReviewRole


def rule_for(role: ReviewRole, config: Config) -> IndependenceRule:
    return config.independence.high_risk_review if role == "security_review" else config.independence.routine_review


def breaches(rule: IndependenceRule, authors: tuple[Author, ...], reviewer: Author) -> tuple[str, ...]:
    """Each way in which an agent's review would not meet the rule."""
    if not (rule.different_runner_from_author or rule.different_model_family_from_author):
        return ()
    everyone = authors or (Author(kind="unknown"),)
    return tuple(dict.fromkeys(breach for author in everyone for breach in _breaches(rule, author, reviewer)))


def _breaches(rule: IndependenceRule, author: Author, reviewer: Author) -> Iterator[str]:
    if author.kind == "unknown":
        yield "the diff has an undeclared author"
    if author.kind != "agent":
        return
    if rule.different_runner_from_author and author.harness == reviewer.harness:
        yield f"reviewer and author both run on {author.harness}"
    if not rule.different_model_family_from_author:
        return
    if author.families is None:
        yield f"the model family of the author, {author}, is unknown"
    if reviewer.families is None:
        yield f"the model family of the reviewer, {reviewer}, is unknown"
    for family in sorted(set(author.families or ()) & set(reviewer.families or ())):
        yield f"the reviewer, {reviewer}, and the author, {author}, are both of the {family} family"


def is_independent(authors: tuple[Author, ...], reviewer: Author) -> bool:
    """The label on a review: it would meet the strictest rule."""
    if reviewer.person:
        email = reviewer.person.email.lower()
        return not any(a.kind == "unknown" or (a.person and a.person.email.lower() == email) for a in authors)
    return not breaches(HighRiskIndependenceRule(), authors, reviewer)
