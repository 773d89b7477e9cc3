"""One result of an eval: a pair's try at a task."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from bobsled.contracts.base import Record
from bobsled.contracts.names import AgentRole

SuiteName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]


class EvalResult(Record):
    id: str
    """The same result always has the same id, so recording it again adds nothing."""
    suite: str
    source: Literal["run", "import"]
    runner: str
    model: str
    """The model that really ran; if that is not known, the one that was asked for."""
    task: str
    resolved: bool
    repo: str | None = None
    run_id: str | None = None
    """Tells repeats of a task apart."""
    variant: str | None = None
    benchmark_version: str | None = None
    prompt: str | None = None
    """A name. Results that differ in this, `variant` or `benchmark_version` are never pooled."""
    cost_usd: float | None = None
    cost_estimated: bool = False
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    simulated: bool = False
    role: AgentRole = "build"
    requested_model: str | None = None
    model_confirmed: bool = False
    prompt_digest: str | None = None
    """Of the role's instructions, as `project.prompts.instructions_digest` gives it."""
    repository_id: str | None = None
    checks_passed: bool | None = None
    """Whether the repository's own checks passed, with no hidden tests. Passing them unresolved is a miss."""
    has_bug: bool | None = None
    """For a review task. On a clean control, `resolved` means that no false alarm was raised."""
    transcript: str | None = None
    at: AwareDatetime | None = None
