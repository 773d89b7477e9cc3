"""The interview's questions, and the answer that each proposes from the config as it stands."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bobsled.contracts.config import Budgets
from bobsled.errors import InvalidInput
from bobsled.git.user_repository import UserRepository
from bobsled.onboarding import answers
from bobsled.onboarding.design import design_document
from bobsled.onboarding.services import SERVICES
from bobsled.onboarding.sitting import KEEP, NONE, REVIEWS, Answer, Settings, Sitting
from bobsled.onboarding.stacks.folder import dig, items, table


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    apply: Callable[[Sitting, Answer], Settings]
    """Raises ValueError or InvalidInput, with what to write instead."""
    propose: Callable[[Sitting], str | None] = lambda _: KEEP


def _present_target(sitting: Sitting) -> str:
    user = UserRepository(sitting.copy.root)
    return KEEP if sitting.written.get("target_branch") or not user.resolve("HEAD") else user.default_branch()


def _usual_builder(sitting: Sitting) -> str | None:
    return KEEP if sitting.routed("default") else next(map(str, sitting.installed), None)


def _usual_reviewer(sitting: Sitting) -> str:
    if sitting.routed(*REVIEWS):
        return KEEP
    builder = sitting.routed("build", "default").get("runner")
    return next((str(pair) for pair in sitting.installed if pair.runner != builder), KEEP)


def _or_keep(usual: str | None, *place: str) -> Callable[[Sitting], str | None]:
    return lambda sitting: KEEP if dig(sitting.written, *place) else usual


def _pair_of(route: Settings) -> str | None:
    return f"{route.get('runner')}/{route.get('model')}" if route else None


def present(sitting: Sitting, question: str) -> object:
    """What `keep` would keep."""
    written, environment = sitting.written, table(sitting.written, "environments", "default")
    known = {
        "repository": written.get("target_branch"),
        "design": design_document(sitting.copy),
        "builder": _pair_of(sitting.routed("build", "default")),
        "reviewer": _pair_of(sitting.routed(*REVIEWS, "default")),
        "environment": environment.get("execution"),
        "test_resources": items(environment, "test_resources"),
        "release": written.get("landing"),
    }
    return known.get(question, written.get(question)) or None


QUESTIONS = {
    question.id: question
    for question in (
        Question("repository", "Which branch do changes land on?", answers.for_target, _present_target),
        Question(
            "design",
            "Is there a design document that specs and plans should follow? Give its path, or `none`.",
            answers.for_design,
            lambda sitting: KEEP if design_document(sitting.copy) else NONE,
        ),
        Question(
            "runners",
            "How do the agent CLIs sign in? Each uses your subscription, unless you name the variable of an API key, "
            "as in `claude=ANTHROPIC_API_KEY`. Add a program of your own as NAME='COMMAND'.",
            answers.for_runners,
        ),
        Question("builder", "Which RUNNER/MODEL drafts and builds?", answers.for_builder, _usual_builder),
        Question(
            "reviewer",
            "Which RUNNER/MODEL reviews? High-risk changes need another runner and family, or a person.",
            answers.for_reviewer,
            _usual_reviewer,
        ),
        Question(
            "environment",
            "Where do agents and checks run? `sandbox`, `docker IMAGE`, `sbx IMAGE`, `openhands URL KEY_FILE`, "
            "or `native`, which gives them your files and network.",
            answers.for_environment,
            _or_keep("sandbox", "environments", "default", "execution"),
        ),
        Question(
            "budgets",
            "How many dollars may one change cost? Or set any budget, as in `change_usd=25 max_parallel=2 cpu=4`.",
            answers.for_budgets,
            _or_keep(f"{Budgets().change_usd:g}", "budgets"),
        ),
        Question(
            "test_resources",
            f"What do the tests need on their loopback? Port numbers, {', '.join(SERVICES)}, or `none`.",
            answers.for_resources,
            _or_keep(NONE, "environments", "default", "test_resources"),
        ),
        Question(
            "setup", "Which command prepares a fresh checkout? Or `none`.", answers.for_setup, _or_keep(NONE, "setup")
        ),
        Question("checks", "Which command runs the tests?", answers.for_checks, _or_keep(None, "checks")),
        Question(
            "release", "Do changes land `local`ly or on `github`?", answers.for_release, _or_keep("local", "landing")
        ),
        Question(
            "deploy", "Which command deploys a landed change? Or `none`.", answers.for_deploy, _or_keep(NONE, "deploy")
        ),
    )
}


def question_named(name: str) -> Question:
    if found := QUESTIONS.get(re.sub(r"[ -]", "_", name.strip().lower())):
        return found
    raise InvalidInput("invalid_input", f"There is no such question. Use one of: {', '.join(QUESTIONS)}.")
