"""What each role must answer with. An answer is data for a guard, never a command."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, NonNegativeInt, ValidationError

from bobsled.contracts.base import Record
from bobsled.contracts.names import Severity, Verdict
from bobsled.contracts.tasks import OwnedPath, TaskGraph, Text
from bobsled.limits import LARGEST_ARTIFACT


def _short_enough(text: str) -> str:
    if len(text.encode()) > LARGEST_ARTIFACT:
        raise ValueError(f"it is over {LARGEST_ARTIFACT:,} bytes; shorten it")
    return text


_ARTIFACT = AfterValidator(_short_enough)


class Output(Record):
    model_config = ConfigDict(strict=False, extra="ignore")


class Question(Output):
    question: Text


class Concern(Output):
    message: Text
    policy: str | None = None


class Document(Output):
    markdown: Annotated[Text, _ARTIFACT]
    concerns: tuple[Concern, ...] = ()


class Plan(Document):
    tasks: TaskGraph


class QuickPlan(Plan):
    intent: Annotated[str, _ARTIFACT] = ""
    spec: Annotated[str, _ARTIFACT] = ""


class Build(Output):
    summary: str
    needs_paths: tuple[OwnedPath, ...] = ()


class ReportedFinding(Output):
    severity: Severity
    message: Text
    path: str | None = None
    line: NonNegativeInt | None = None


class Disposition(Output):
    verdict: Verdict
    summary: str
    findings: tuple[ReportedFinding, ...]


class Criterion(Output):
    acceptance: Text
    receipt: str | None = None
    met: bool


class Criteria(Output):
    criteria: tuple[Criterion, ...]


OutputKind = Literal["document", "plan", "quick_plan", "build", "disposition", "criteria"]
_MODELS: dict[OutputKind, type[Output]] = {
    "document": Document,
    "plan": Plan,
    "quick_plan": QuickPlan,
    "build": Build,
    "disposition": Disposition,
    "criteria": Criteria,
}


def output_schema(kind: OutputKind) -> dict[str, Any]:
    """The JSON Schema of a full answer, with room for a `question` in its place."""
    schema = _MODELS[kind].model_json_schema()
    question = {"type": "string", "description": "Only when you cannot go on without a person's answer."}
    return schema | {"properties": schema["properties"] | {"question": question}}


def _without_nulls(value: Any) -> Any:
    # Strict structured output has no optional keys, so a model writes null for "absent".
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def parse_output(kind: OutputKind, value: object) -> Output:
    """The typed answer. Raises ValueError saying what is wrong with it."""
    given = _without_nulls(value)
    asks = isinstance(given, dict) and str(given.get("question", "")).strip()
    try:
        return (Question if asks else _MODELS[kind]).model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, item['loc'])) or 'output'}: {item['msg']}" for item in error.errors()[:5])
        raise ValueError("; ".join(problems)) from None
